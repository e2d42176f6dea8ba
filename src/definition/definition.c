/*
 * definition.c
 *	  Reads and writes the options of a definition, which scd2.define has checked and completed.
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
									"sequence_by",
									"truncated_when",
									"keep_past",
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

/* A job that is sent to a shard may come from anyone, so not even these can be relied on. */
static char *
required(char *value, const char *name)
{
	if (value == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the definition lacks %s", name));
	return value;
}

static char *
required_option(const Definition *def, Option option)
{
	return required(def->option[option], option_names[option]);
}

static int
choice(const Definition *def, Option option, const char *const *choices)
{
	return choice_parse(option_names[option], required_option(def, option), choices);
}

static Interval *
interval_parse(const char *text)
{
	return DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(text),
												 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static void
read_numbers(Definition *def)
{
	const char *fraction = def->option[OPTION_MAX_DELETE_FRACTION];

	def->max_delete_fraction =
		fraction ? DatumGetFloat8(DirectFunctionCall1(float8in, CStringGetDatum(fraction))) : 1;
	if (def->option[OPTION_LOOKBACK] != NULL)
		def->lookback = interval_parse(def->option[OPTION_LOOKBACK]);
	def->keep_undo = pg_strtoint32(required_option(def, OPTION_KEEP_UNDO));
	if (def->option[OPTION_VALID_TO_OFFSET] != NULL)
	{
		const Interval *offset = interval_parse(def->option[OPTION_VALID_TO_OFFSET]);

		/* A day counts as 24 hours, so that the offset can always be undone. */
		def->valid_to_offset = offset->day * USECS_PER_DAY + offset->time;
	}
}

/* The option gives true first. */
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
}

static void
read_meta_names(Definition *def)
{
	Jsonb *names = json_parse(required_option(def, OPTION_COLUMN_NAMES));

	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		def->meta[meta] = json_get_text(names, meta_names[meta]);
	required(def->meta[META_VALID_FROM], meta_names[META_VALID_FROM]);
	required(def->meta[META_VALID_TO], meta_names[META_VALID_TO]);
}

/* Reads a stored definition, whose strategy the caller has found. */
Definition *
definition_read(Jsonb *options, const StrategyTraits *strategy)
{
	Definition *def = palloc0(sizeof(Definition));

	def->stored = options;
	def->is_stored = true;
	def->strategy = strategy;
	for (Option option = 0; option < NOPTIONS; option++)
		def->option[option] = json_get_text(options, option_names[option]);

	required_option(def, def->option[OPTION_SOURCE_QUERY] ? OPTION_SOURCE_QUERY : OPTION_SOURCE);
	required_option(def, OPTION_KEY);
	if (!strategy->allows_no_updated_at)
		required_option(def, OPTION_UPDATED_AT);
	if (strategy->has_periods)
		required_option(def, OPTION_VALID_UNTIL);

	def->grain = (Grain) choice(def, OPTION_GRAIN, grain_names);
	def->zone = zone_parse(required_option(def, OPTION_TIME_ZONE));
	def->pick_on_tie = choice(def, OPTION_ON_TIE, tie_rules) == 1;
	def->hard_deletes = (HardDeletes) choice(def, OPTION_HARD_DELETES, delete_rules);
	def->dbt_layout = choice(def, OPTION_LAYOUT, layouts) == 1;
	def->on_schema_change = (SchemaChange) choice(def, OPTION_ON_SCHEMA_CHANGE, schema_rules);
	read_numbers(def);
	read_flag_words(def);
	read_meta_names(def);
	return def;
}

/* The form in which a definition is stored: the options that are set, as text. */
Jsonb *
definition_to_json(const Definition *def)
{
	StringInfo options = json_begin();
	List *known = NIL;
	ListCell *cell;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		known = lappend(known, unconstify(char *, option_names[option]));
		if (def->option[option] != NULL)
			json_put_text(options, option_names[option], def->option[option]);
	}
	foreach(cell, names_without(json_names(def->stored), known))
		json_put_text(options, lfirst(cell), json_get_text(def->stored, lfirst(cell)));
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

/* Whether the user gave an option. The stored options list those, as the text of an array. */
bool
option_is_given(const Definition *def, Option option)
{
	const char *given = json_get_text(def->stored, "given");

	return given != NULL && strlen(given) > 2 &&
		   name_in(list_parse("given", pnstrdup(given + 1, strlen(given) - 2)),
				   option_names[option]);
}
