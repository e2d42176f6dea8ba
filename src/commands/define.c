/*
 * define.c
 *	  scd2.define and scd2.forget.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/snapshot.h"
#include "catalog/namespace.h"
#include "commands/define.h"
#include "commands/target.h"
#include "definition/source_access.h"
#include "miscadmin.h"
#include "read/target_lock.h"
#include "storage/lock.h"
#include "strategy/strategy.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/target_table.h"

/* The advisory lock functions use only the classes 1 and 2. */
#define NAME_LOCK_CLASS 0x5cd2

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

/* Completes the options as given, and saves the settings under which their SQL is read. */
static void
complete_options(Definition *def)
{
	Caller caller;

	save_settings(def);
	caller = become_role(GetUserId());
	definition_resolve(def);
	fix_instant(def, OPTION_BEGIN_AT);
	fix_instant(def, OPTION_VALID_TO_CURRENT);
	restore_caller(caller);
	if (def->option[OPTION_SOURCE] != NULL)
		def->option[OPTION_SOURCE] = source_qualify(def->option[OPTION_SOURCE]);
}

/* Opens the source, and keeps the options that name its columns in their usual spelling. */
static Source *
open_source(Definition *def)
{
	Source *source = source_open(def);

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (source->spelling[option] != NULL)
			def->option[option] = source->spelling[option];
	}
	return source;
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

	if (name->schemaname != NULL && strcmp(name->schemaname, "pg_temp") != 0 &&
		!OidIsValid(get_namespace_oid(name->schemaname, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema \"%s\" does not exist", name->schemaname),
				errhint("Create it first. scd2.define creates only the table."));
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

/* Only a first definition takes the row security for meant, since dbt defines on every run. */
static void
note_source_access(const Defining *defining)
{
	State *state = &defining->entry->state;

	if (state->closed_by == NULL)
		state->closed_by = source_closed_by(defining->source);
	if (defining->before == NULL)
		(void) source_weigh_row_security(defining->source, &state->settled, true);
	if (defining->was_created)
		withhold_default_privileges(defining->entry->target, state->closed_by);
}

/* Creates or adopts a target, and stores a definition of which only the given options are set. */
Oid
define_target(RangeVar *name, Definition *def, bool force)
{
	Defining defining = {.def = def, .given = *def, .force = force};
	Caller caller;
	Oid relid;

	defining.needs_zone = def->option[OPTION_TIME_ZONE] == NULL && !zone_is_utc(session_timezone);
	complete_options(def);

	relid = find_target(name);
	defining.was_created = !OidIsValid(relid);
	if (!defining.was_created)
	{
		require_owner(relid);
		target_check_kind(relid);
		defining.entry = catalog_take_turn(relid, true);
		defining.before = defining.entry->def;
		defining.def->source_is_labelled = defining.entry->state.replay != NULL;
		(void) target_of_entry(defining.entry, true);
	}

	caller = become_owner(defining.def, defining.was_created ? GetUserId() : relation_owner(relid));
	defining.source = open_source(defining.def);
	require_visible_rows(defining.source->relations, true);
	query_push_snapshot();
	if (defining.was_created)
	{
		catalog_sweep();
		relid = target_create(name, defining.def, defining.source);
		backend_place_target(relid, defining.source);
		catalog_forget(relid);
		defining.entry = catalog_take_turn(relid, true);
	}
	defining.is_changed = defining.before == NULL || definition_is_changed(defining.before, def);
	if (defining.is_changed)
		vet_options(&defining);
	refuse_own_source(defining.source, relid);
	backend_check_tables(defining.def, defining.source, relid);
	require_reader(relid);
	fit_target(&defining);
	note_source_access(&defining);
	PopActiveSnapshot();
	restore_caller(caller);

	catalog_save(defining.entry);
	return relid;
}

/* Drops a target's definition, runs and journal. */
void
forget_target(Oid relid)
{
	Target target = target_open(relid, true);
	Caller caller = become_owner(target.entry->def, target.owner);

	query_push_snapshot();
	target.entry->def->keep_undo = 0;
	target_open_journal(target.entry);
	PopActiveSnapshot();
	restore_caller(caller);

	catalog_forget(target.entry->target);
}
