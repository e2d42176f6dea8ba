/*
 * define.c
 *	  scd2.define and scd2.forget.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "citus/citus.h"
#include "common/hashfn.h"
#include "definition/names.h"
#include "definition/target.h"
#include "miscadmin.h"
#include "run/adopt.h"
#include "run/journal.h"
#include "run/run.h"
#include "storage/lock.h"
#include "tcop/utility.h"
#include "util/query.h"
#include "util/snapshot.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(scd2_define);
PG_FUNCTION_INFO_V1(scd2_forget);

#define FORCE_ARGUMENT (1 + OPTION_SEARCH_PATH)

/* The advisory lock functions use only the classes 1 and 2. */
#define NAME_LOCK_CLASS 0x5cd2

typedef struct Defining
{
	Definition *def;
	const Definition *before; /* NULL for a new definition */
	Entry *entry;
	Source *source;
	bool force;
	bool was_created;
	bool needs_zone; /* time_zone was left out, in a session that is not in UTC */
} Defining;

static Oid
option_type(Option option)
{
	switch (option)
	{
		case OPTION_MAX_DELETE_FRACTION:
			return FLOAT8OID;
		case OPTION_LOOKBACK:
			return INTERVALOID;
		case OPTION_COLUMN_NAMES:
			return JSONBOID;
		case OPTION_KEEP_UNDO:
			return INT4OID;
		default:
			return TEXTOID;
	}
}

/* Stores the instant that an option means now, which matters for words such as 'today'. */
static void
fix_instant(Definition *def, Option option)
{
	const char *name = option_names[option];
	TimestampTz utc;
	Timestamp local;

	if (def->option[option] == NULL)
		return;
	utc = instant_parse(def->option[option], TIMESTAMPTZOID, def->zone, name);
	local = instant_parse(def->option[option], TIMESTAMPOID, def->zone, name);
	def->option[option] = instant_text(DATEOID, local);
	if (instant_parse(def->option[option], TIMESTAMPTZOID, def->zone, name) != utc)
		def->option[option] = instant_iso(TIMESTAMPTZOID, utc);
}

static Definition *
read_definition(FunctionCallInfo fcinfo)
{
	Definition *def = palloc0(sizeof(Definition));
	char *search_path = current_search_path();
	Session session = session_enter_as(GetUserId());

	for (Option option = 0; option < OPTION_SEARCH_PATH; option++)
	{
		if (!PG_ARGISNULL(1 + option))
			def->option[option] = value_text(option_type(option), PG_GETARG_DATUM(1 + option));
	}
	def->option[OPTION_SEARCH_PATH] = search_path;
	definition_complete(def);
	fix_instant(def, OPTION_BEGIN_AT);
	fix_instant(def, OPTION_VALID_TO_CURRENT);
	session_leave(session);

	if (def->option[OPTION_SOURCE] != NULL)
		def->option[OPTION_SOURCE] = source_qualify(def->option[OPTION_SOURCE]);
	return def;
}

/* If there is no such table, qualifies the name, and makes others who would create it wait. */
static Oid
find_target(RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	Oid schema;
	LOCKTAG tag;

	if (OidIsValid(relid))
		return relid;

	schema = RangeVarGetCreationNamespace(name);
	name->schemaname = get_namespace_name_or_temp(schema);
	SET_LOCKTAG_ADVISORY(
		tag, MyDatabaseId, schema,
		hash_bytes((const unsigned char *) name->relname, (int) strlen(name->relname)),
		NAME_LOCK_CLASS);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
	return RangeVarGetRelid(name, NoLock, true);
}

static bool
changes_meaning(const Definition *before, const Definition *def, Option option)
{
	if (!option_differs(before, def, option))
		return false;

	switch (option)
	{
		case OPTION_KEY:
		case OPTION_STRATEGY:
		case OPTION_UPDATED_AT:
		case OPTION_GRAIN:
		case OPTION_TIME_ZONE:
		case OPTION_DELETED_WHEN:
		case OPTION_LAYOUT:
			return true;
		case OPTION_VALID_TO_CURRENT:
			return before->option[option] != NULL;
		case OPTION_HARD_DELETES:
			return before->hard_deletes == HARD_DELETES_NEW_RECORD ||
				   def->hard_deletes == HARD_DELETES_NEW_RECORD;
		case OPTION_COLUMN_NAMES:
			for (Role role = 0; role < NROLES; role++)
			{
				if (before->role[role] != NULL &&
					(def->role[role] == NULL || strcmp(before->role[role], def->role[role]) != 0))
					return true;
			}
			return false;
		default:
			return false;
	}
}

static char *
describe_change(const Definition *before, const Definition *def, Option option)
{
	if (option == OPTION_SOURCE_QUERY && before->option[option] && def->option[option])
		return "source_query changes";
	return psprintf("%s changes from %s to %s", option_names[option],
					before->option[option] ? quote_literal_cstr(before->option[option]) : "none",
					def->option[option] ? quote_literal_cstr(def->option[option]) : "none");
}

/* Returns whether stored rows will mean something else. */
static bool
vet_changes(const Defining *defining, bool is_empty)
{
	const char *target = get_rel_name(defining->entry->target);
	List *names = NIL;
	List *changes = NIL;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (!changes_meaning(defining->before, defining->def, option))
			continue;
		names = lappend(names, (char *) option_names[option]);
		changes = lappend(changes, describe_change(defining->before, defining->def, option));
	}
	if (names != NIL && !is_empty && !defining->force)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("changing %s would make the rows of target \"%s\" mean something else",
				   list_text(names), target),
			errdetail("%s.", list_text(changes)),
			errhint(
				"Options that are left out return to their defaults. To go ahead, pass force => true."));

	for (Option option = 0; option < NOPTIONS; option++)
	{
		/* Other SQL seldom depends on the path, which differs between sessions for no reason. */
		if (option_differs(defining->before, defining->def, option) &&
			(option != OPTION_SEARCH_PATH || defining->def->option[OPTION_SOURCE_QUERY] != NULL))
			ereport(NOTICE, errmsg("%s: %s", target,
								   describe_change(defining->before, defining->def, option)));
	}
	return names != NIL;
}

static void
forget_outdated_progress(const Defining *defining, bool new_meaning)
{
	const Definition *def = defining->def;
	Entry *entry = defining->entry;
	List *labels = NIL;
	ListCell *cell;

	if (new_meaning)
	{
		state_forget_progress(&entry->state);
		journal_clear(entry);
	}
	else if (option_differs(defining->before, def, OPTION_SOURCE_QUERY) ||
			 option_differs(defining->before, def, OPTION_LOADED_AT) ||
			 option_differs(defining->before, def, OPTION_BEGIN_AT))
	{
		entry->state.marks = NIL;
		journal_forget_marks(entry);
	}

	for (int part = 0; part < defining->source->nparts; part++)
		labels = lappend(labels, defining->source->parts[part].label);
	foreach(cell, entry->state.marks)
	{
		if (!name_in(labels, ((Mark *) lfirst(cell))->label))
			entry->state.marks = foreach_delete_current(entry->state.marks, cell);
	}
}

/* What a run would find wrong later is better refused now. */
static void
vet_layout(const Defining *defining)
{
	const Entry *entry = defining->entry;
	Layout *layout =
		layout_for_run(entry->def, defining->source, entry->target, entry->state.columns);

	if (layout->nkeys >= INDEX_MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("key has %d columns", layout->nkeys),
				errhint("An index has room for %d and valid_from. Join some in a view.",
						INDEX_MAX_KEYS - 1));
	if (defining->needs_zone && reads_current_state(entry->def) &&
		layout->calendar->type != TIMESTAMPTZOID)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"time_zone is required, because column \"%s\" has no zone and the session is not in UTC",
				entry->def->role[ROLE_VALID_FROM]),
			errhint("Give the zone of its values. dbt writes them in the session's."));
	former_destroy(former_create(layout));
}

static bool
still_has_columns(Oid target, const Definition *def)
{
	bool found = true;
	ListCell *cell;

	for (Role role = 0; role < NROLES; role++)
		found &=
			def->role[role] == NULL || get_attnum(target, def->role[role]) != InvalidAttrNumber;
	foreach(cell, list_parse("key", def->option[OPTION_KEY]))
		found &= get_attnum(target, name_parse(lfirst(cell))) != InvalidAttrNumber;
	return found;
}

static void
fit_target(Defining *defining)
{
	Entry *entry = defining->entry;
	Definition *def = defining->def;
	const Definition *before = defining->before;
	bool is_empty = !target_has_rows(entry->target);
	bool new_meaning = before != NULL && vet_changes(defining, is_empty);
	List *added_roles;

	entry->def = def;
	journal_open(entry);
	if (before != NULL)
	{
		forget_outdated_progress(defining, new_meaning);
		journal_trim(entry);
		if (option_differs(before, def, OPTION_KEY) && still_has_columns(entry->target, before))
			target_drop_index(layout_for_target(before, entry->target, NIL));
	}
	else if (!is_empty)
	{
		/* A key column of NULLs would make one key of all the rows. */
		ListCell *cell;

		foreach(cell, defining->source->key)
		{
			if (get_attnum(entry->target, lfirst(cell)) == InvalidAttrNumber)
				ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("target \"%s\" has rows, but no column \"%s\" for the key",
							   get_rel_name(entry->target), (char *) lfirst(cell)),
						errhint("Add and fill the column, or give the key that the rows have."));
		}
	}

	/* Later changes of the source's columns are for runs to follow. */
	added_roles = target_sync_roles(entry->target, def, before, defining->source, is_empty);
	if (before != NULL && option_differs(before, def, OPTION_UPDATED_AT))
		target_sync_times(entry->target, def, before, defining->source, is_empty);
	if (before == NULL || new_meaning)
		target_sync_columns(entry->target, def, defining->source, NIL, true);
	vet_layout(defining);
	if (before == NULL)
		entry->state.columns = defining->source->names;

	if (!is_empty && before != NULL && changes_meaning(before, def, OPTION_VALID_TO_CURRENT))
		adopt_valid_to_current(entry, before);
	if (!is_empty)
		adopt_fill_roles(entry, added_roles);
	if (before == NULL ? !defining->was_created : new_meaning && !is_empty)
		adopt_rows(entry, defining->source, before == NULL, defining->force);
	entry->state.has_rows |= !is_empty;

	/* A first run that fails on one shard leaves rows in others, so no later run would build it. */
	if (is_empty && citus_is_distributed(entry->target))
	{
		Layout *layout = layout_for_target(def, entry->target, NIL);

		if (!target_has_index(layout))
			target_create_index(layout);
	}
}

static void
refuse_own_source(const Source *source, Oid target)
{
	for (int part = 0; part < source->nparts; part++)
	{
		if (source->parts[part].relid == target)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" cannot be both source and target", get_rel_name(target)),
				errhint(
					"The first argument names the history table, which is created if need be."));
	}
}

Datum
scd2_define(PG_FUNCTION_ARGS)
{
	Defining defining = {.force = flag_argument(fcinfo, FORCE_ARGUMENT)};
	RangeVar *name;
	Session session;
	Oid relid;

	PreventCommandIfReadOnly("scd2.define");
	(void) target_argument(fcinfo);
	name = relation_name_parse("target", text_argument(fcinfo, 0));
	defining.def = read_definition(fcinfo);
	defining.needs_zone = PG_ARGISNULL(1 + OPTION_TIME_ZONE) && !zone_is_utc(session_timezone);

	relid = find_target(name);
	defining.was_created = !OidIsValid(relid);
	if (!defining.was_created)
	{
		require_owner(relid);
		target_check_kind(relid);
		defining.entry = catalog_take_turn(relid, true);
		defining.before = defining.entry->def;
		defining.def->source_is_labelled = defining.entry->state.replay != NULL;
		target_lock(relid, true);
	}

	session =
		session_enter(defining.def, defining.was_created ? GetUserId() : relation_owner(relid));
	defining.source = source_open(defining.def);
	require_visible_rows(defining.source->relations, true);
	query_push_snapshot();
	if (defining.was_created)
	{
		catalog_sweep();
		relid = target_create(name, defining.def, defining.source);
		citus_distribute(relid, defining.source);
		catalog_forget(relid);
		defining.entry = catalog_take_turn(relid, true);
	}
	refuse_own_source(defining.source, relid);
	citus_check_tables(defining.def, defining.source, relid);
	require_reader(relid);
	fit_target(&defining);
	PopActiveSnapshot();
	session_leave(session);

	catalog_save(defining.entry);
	PG_RETURN_OID(relid);
}

Datum
scd2_forget(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), true);
	Session session = session_enter(target.entry->def, target.owner);

	query_push_snapshot();
	target.entry->def->keep_undo = 0;
	journal_open(target.entry);
	PopActiveSnapshot();
	session_leave(session);

	catalog_forget(target.entry->target);
	PG_RETURN_VOID();
}
