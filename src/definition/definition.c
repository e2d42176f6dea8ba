/*
 * definition.c
 *	  Defaults, and the checks of options that need neither source nor target.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "definition/definition.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

const char *const option_names[] = {"source",
									"source_query",
									"key",
									"updated_at",
									"strategy",
									"grain",
									"time_zone",
									"order_by",
									"on_tie",
									"check_cols",
									"ignore_cols",
									"deleted_when",
									"hard_deletes",
									"max_delete_fraction",
									"begin_at",
									"lookback",
									"loaded_at",
									"valid_to_current",
									"layout",
									"column_names",
									"scd_id_key",
									"on_schema_change",
									"keep_undo",
									"overwrite_cols",
									"update_cols",
									"partial_cols",
									"unchanged_value",
									"first_valid_from",
									"delete_scope",
									"valid_to_offset",
									"flag_values",
									"valid_until",
									"search_path",
									"date_order",
									"interval_style"};

const char *const meta_names[] = {"valid_from", "valid_to",	  "is_deleted", "is_current",
								  "scd_id",		"updated_at", "source",		"version_number",
								  "written_at", NULL};

StaticAssertDecl(lengthof(option_names) == NOPTIONS, "every option needs a name");

static const char *const tie_rules[] = {"error", "pick", NULL};
static const char *const delete_rules[] = {"invalidate", "new_record", "ignore", NULL};
static const char *const layouts[] = {"plain", "dbt", NULL};
static const char *const schema_rules[] = {"append_new_columns", "ignore", "fail", NULL};

static void
refuse(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
			errhint("%s", hint));
}

static char *
with_default(Definition *def, Option option, const char *value)
{
	if (def->option[option] == NULL)
		def->option[option] = pstrdup(value);
	return def->option[option];
}

/* Reads a keyword option, and leaves it in its usual spelling. */
static int
choose(Definition *def, Option option, const char *const *choices, int otherwise)
{
	int choice =
		choice_parse(option_names[option], with_default(def, option, choices[otherwise]), choices);

	def->option[option] = pstrdup(choices[choice]);
	return choice;
}

static void
check_required(const Definition *def)
{
	char *const *option = def->option;

	if (option[OPTION_SOURCE] == NULL && option[OPTION_SOURCE_QUERY] == NULL)
		refuse("source or source_query is required", "Name the table to read: source => 'my_log'.");
	if (option[OPTION_SOURCE] != NULL && option[OPTION_SOURCE_QUERY] != NULL)
		refuse("source and source_query cannot both be given", "Leave one of them out.");
	if (option[OPTION_KEY] == NULL)
		refuse("key is required", "Name the columns that identify an entity: key => 'id'.");
	if (option[OPTION_UPDATED_AT] == NULL && !def->strategy->allows_no_updated_at)
		refuse("updated_at is required",
			   "Name the column that holds each row's time: updated_at => 'changed_at'.");
	if (option[OPTION_VALID_UNTIL] == NULL && def->strategy->has_periods)
		refuse("valid_until is required",
			   "Name the column that holds each row's end: valid_until => 'ends_at'.");
}

static void
check_combinations(const Definition *def)
{
	if (def->option[OPTION_UNCHANGED_VALUE] != NULL && def->option[OPTION_PARTIAL_COLS] == NULL)
		refuse("unchanged_value needs partial_cols",
			   "Name the columns that can hold it, or give partial_cols => '*'.");
	if (def->option[OPTION_DELETE_SCOPE] != NULL && def->strategy->lists_all_keys &&
		!deletes_missing_keys(def))
		refuse("delete_scope has no effect, because missing keys are not deleted",
			   "Set hard_deletes to 'invalidate' or 'new_record'.");
	if (def->option[OPTION_FLAG_VALUES] != NULL && def->meta[META_IS_CURRENT] == NULL &&
		def->meta[META_IS_DELETED] == NULL)
		refuse("flag_values needs an is_current or an is_deleted column",
			   "Name one with column_names => '{\"is_current\": \"is_current\"}'.");
	if (def->option[OPTION_SCD_ID_KEY] != NULL && def->meta[META_SCD_ID] == NULL)
		refuse("scd_id_key needs an scd_id column",
			   "Use layout => 'dbt', or column_names => '{\"scd_id\": \"scd_id\"}'.");
	if (def->option[OPTION_SOURCE_QUERY] != NULL && def->meta[META_SOURCE] != NULL)
		refuse("the role \"source\" of column_names does not apply to source_query",
			   "List the relations in source, or select such a column in the query.");
}

static Interval *
interval_parse(const char *text)
{
	return DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(text),
												 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* A day counts as 24 hours, so that the offset can always be undone. */
static void
read_offset(Definition *def)
{
	const char *text = def->option[OPTION_VALID_TO_OFFSET];
	const Interval *offset = interval_parse(text ? text : "0");

	if (offset->month != 0 || offset->day < 0 || offset->time < 0 ||
		offset->day + offset->time / USECS_PER_DAY > 366)
		refuse(
			psprintf("valid_to_offset \"%s\" is out of range", text),
			"Give a positive interval of at most 366 days and without months, such as '1 day' or '1 ms'.");
	def->valid_to_offset = offset->day * USECS_PER_DAY + offset->time;
	if (def->valid_to_offset == 0)
		def->option[OPTION_VALID_TO_OFFSET] = NULL;
}

static void
read_flag_words(Definition *def)
{
	const char *text = def->option[OPTION_FLAG_VALUES];
	List *words = text ? list_parse("flag_values", text) : NIL;

	for (int i = 0; i < 2 && list_length(words) == 2; i++)
	{
		char *word = list_nth(words, i);

		def->flag_words[1 - i] = word[0] == '"' ? name_parse(word) : word;
	}
	if (text != NULL &&
		(list_length(words) != 2 || strcmp(def->flag_words[0], def->flag_words[1]) == 0))
		refuse(psprintf("flag_values \"%s\" is not two different values", text),
			   "Give true and then false, as the table stores them: 'Y,N'.");
	if (text != NULL)
		def->option[OPTION_FLAG_VALUES] =
			psprintf("%s,%s", (char *) linitial(words), (char *) lsecond(words));
}

static void
read_numbers(Definition *def)
{
	char *fraction = def->option[OPTION_MAX_DELETE_FRACTION];
	char *lookback = with_default(def, OPTION_LOOKBACK, "1 day");
	char *keep_undo = with_default(def, OPTION_KEEP_UNDO, "0");

	def->max_delete_fraction =
		fraction ? DatumGetFloat8(DirectFunctionCall1(float8in, CStringGetDatum(fraction))) : 1;
	if (!(def->max_delete_fraction >= 0 && def->max_delete_fraction <= 1))
		refuse(psprintf("max_delete_fraction %s is out of range", fraction),
			   "Give a share from 0 to 1, such as 0.2.");

	def->lookback = interval_parse(lookback);
	if (def->lookback->month < 0 || def->lookback->day < 0 || def->lookback->time < 0 ||
		def->lookback->month > 1000 * MONTHS_PER_YEAR ||
		def->lookback->day > 1000 * DAYS_PER_YEAR ||
		def->lookback->time / USECS_PER_DAY > 1000 * (int64) DAYS_PER_YEAR)
		refuse(psprintf("lookback \"%s\" is out of range", lookback),
			   "Give an interval from zero to 1000 years, such as '3 days'.");

	def->keep_undo = pg_strtoint32(keep_undo);
	if (def->keep_undo < 0)
		refuse(psprintf("keep_undo %s is negative", keep_undo),
			   "Give the number of runs that can be taken back, or 0 for none.");
}

static void
rename_meta(Definition *def, Jsonb *names, const char *label)
{
	/* dbt's snapshot_meta_column_names calls the roles by their default columns. */
	const char *word = strncmp(label, "dbt_", 4) == 0 ? label + 4 : label;
	MetaColumn meta = (MetaColumn) choice_parse("column_names role", word, meta_names);
	char *name = json_get_text(names, label);

	if (name == NULL || name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		refuse(psprintf("column_names gives no valid name for the role \"%s\"", label),
			   psprintf("Give a string of 1 to %d bytes.", NAMEDATALEN - 1));
	def->meta[meta] = name[0] == '"' ? name_parse(name) : name;
}

/* Leaves column_names complete, with every role in use. */
static void
read_meta_names(Definition *def)
{
	Jsonb *names = json_parse(with_default(def, OPTION_COLUMN_NAMES, "{}"));
	bool markers = def->hard_deletes == HARD_DELETES_NEW_RECORD;
	StringInfo complete = json_begin();
	List *taken = NIL;
	ListCell *cell;

	if (!JB_ROOT_IS_OBJECT(names))
		refuse(psprintf("column_names is not a JSON object: %s", json_text(names)),
			   "Map roles to names: '{\"valid_from\": \"starts_at\"}'.");
	foreach(cell, json_names(names))
		rename_meta(def, names, lfirst(cell));

	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		bool standard = meta == META_VALID_FROM || meta == META_VALID_TO ||
						(meta == META_IS_DELETED && markers) ||
						((meta == META_SCD_ID || meta == META_UPDATED_AT) && def->dbt_layout);

		if (def->meta[meta] == NULL && standard)
			def->meta[meta] = psprintf("%s%s", def->dbt_layout ? "dbt_" : "", meta_names[meta]);
		if (def->meta[meta] == NULL)
			continue;
		if (name_in(taken, def->meta[meta]))
			refuse(psprintf("column_names gives two roles the name \"%s\"", def->meta[meta]),
				   "Give each role a column of its own.");
		taken = lappend(taken, def->meta[meta]);
		json_put_text(complete, meta_names[meta], def->meta[meta]);
	}
	def->option[OPTION_COLUMN_NAMES] = json_text(json_end(complete));
}

/* Fills in the defaults and the derived fields. Doing it again changes nothing. */
void
definition_complete(Definition *def, const StrategyTraits *strategy)
{
	def->dbt_layout = choose(def, OPTION_LAYOUT, layouts, 0) == 1;
	if (def->dbt_layout && def->option[OPTION_STRATEGY] == NULL)
		refuse(
			"layout \"dbt\" needs a strategy",
			"Set strategy to that of the dbt snapshot, 'timestamp' or 'check', or to 'log' or 'dumps'.");

	def->strategy = strategy;
	def->option[OPTION_STRATEGY] = pstrdup(strategy->name);
	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (strategy->defaults[option] != NULL)
			with_default(def, option, strategy->defaults[option]);
	}

	def->grain = (Grain) choose(def, OPTION_GRAIN, grain_names, GRAIN_NONE);
	def->zone = zone_parse(text_trim(with_default(def, OPTION_TIME_ZONE, "UTC")));
	def->option[OPTION_TIME_ZONE] = pstrdup(pg_get_timezone_name(def->zone));
	def->pick_on_tie = choose(def, OPTION_ON_TIE, tie_rules, 0) == 1;
	def->hard_deletes =
		(HardDeletes) choose(def, OPTION_HARD_DELETES, delete_rules, HARD_DELETES_INVALIDATE);
	def->on_schema_change =
		(SchemaChange) choose(def, OPTION_ON_SCHEMA_CHANGE, schema_rules, SCHEMA_CHANGE_APPEND);

	if (def->option[OPTION_IGNORE_COLS] != NULL || def->option[OPTION_OVERWRITE_COLS] != NULL ||
		def->option[OPTION_UPDATE_COLS] != NULL)
		with_default(def, OPTION_CHECK_COLS, "*");

	check_required(def);
	read_numbers(def);
	read_offset(def);
	read_flag_words(def);
	read_meta_names(def);
	check_combinations(def);
}

/* The form in which a definition is stored: the options that are set, as text. */
Jsonb *
definition_to_json(const Definition *def)
{
	StringInfo options = json_begin();

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (def->option[option] != NULL)
			json_put_text(options, option_names[option], def->option[option]);
	}
	return json_end(options);
}

/* Whether two definitions have different text for an option. */
bool
option_differs(const Definition *a, const Definition *b, Option option)
{
	if (a->option[option] == NULL || b->option[option] == NULL)
		return a->option[option] != b->option[option];
	return strcmp(a->option[option], b->option[option]) != 0;
}

/* Whether a name is that of a bookkeeping column. */
bool
is_meta_column(const Definition *def, const char *name)
{
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		if (def->meta[meta] != NULL && strcmp(def->meta[meta], name) == 0)
			return true;
	}
	return false;
}
