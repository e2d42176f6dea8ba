/*
 * define.c
 *	  scd2.define and scd2.forget.
 *
 * The rules of scd2.define are PL/pgSQL, which both editions share; src/sql/define/begin_define.sql
 * lists its steps. This file does what lies between them, and hands each the "draft" of the last.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "base/snapshot.h"
#include "catalog/namespace.h"
#include "commands/adopt.h"
#include "commands/define.h"
#include "commands/target.h"
#include "ddl/target_table.h"
#include "definition/outline.h"
#include "miscadmin.h"
#include "read/chain_index.h"
#include "read/target_lock.h"
#include "storage/lock.h"
#include "strategy/strategy.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

/* The advisory lock functions use only the classes 1 and 2. */
#define NAME_LOCK_CLASS 0x5cd2

/* Waits for others who are creating a table of this name, and returns theirs, or InvalidOid. */
static Oid
claim_name(const char *new_name)
{
	RangeVar *name = relation_name_parse("target", new_name);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(
		tag, MyDatabaseId, RangeVarGetCreationNamespace(name),
		hash_bytes((const unsigned char *) name->relname, (int) strlen(name->relname)),
		NAME_LOCK_CLASS);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
	return RangeVarGetRelid(name, NoLock, true);
}

/* Takes the turn of a table that may have no definition yet, and locks it. */
static CatalogEntry *
take_first_turn(Oid relid)
{
	CatalogEntry *entry;

	require_owner(relid);
	target_check_kind(relid);
	entry = catalog_take_turn(relid, true);
	(void) target_of_entry(entry, true);
	return entry;
}

/* The entry of a target that has just been created. */
static CatalogEntry *
enter_new_target(Oid relid, const Source *source)
{
	catalog_sweep();
	backend_place_target(relid, source);
	catalog_forget(relid);
	return catalog_take_turn(relid, true);
}

/* Creates, fits or drops the journal. */
static void
fit_journal(CatalogEntry *entry, Typed draft)
{
	Typed journal = routine_call("fit_journal", draft);

	entry->journal = journal.is_null ? InvalidOid : DatumGetObjectId(journal.value);
	query_see_own_writes();
}

/* Later changes of the source's columns are for runs to follow. */
static void
follow_source(const CatalogEntry *entry, const Definition *before, const Source *source,
			  Typed draft)
{
	if (before != NULL && option_differs(before, entry->def, OPTION_UPDATED_AT))
		target_sync_times(entry->target, entry->def, before, source, field_flag(draft, "is_empty"));
	if (before == NULL || field_flag(draft, "outdates_rows"))
		target_sync_columns(entry->target, entry->def, source, NIL, true);

	/* What a run would find wrong with the columns is better refused now. */
	row_builder_destroy(row_builder_create(
		column_map_for_run(entry->def, source, entry->target, entry->state.columns)));
}

/* What the stored rows need that only the engine can do. */
static void
take_over_rows(CatalogEntry *entry, const Source *source, Typed draft)
{
	adopt_fill_roles(entry, field_texts(draft, "new_roles"));
	if (field_flag(draft, "adopts"))
		adopt_rows(entry, source, field_json(draft, "before") == NULL);
	if (field_flag(draft, "restates"))
		restate_rows(entry, source, field_flag(draft, "force"));

	/* A first run that fails can leave rows behind, if they are committed apart from it. */
	if (field_flag(draft, "is_empty") && backend_of(entry->target)->alter_apart != NULL)
	{
		ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);

		if (!target_has_index(map))
			target_create_index(map);
	}
}

/*
 * Creates or adopts a target, and stores its definition. "given" has the caller's options as text.
 */
Oid
define_target(const char *name, Jsonb *given, bool force, Jsonb *session)
{
	Typed draft = routine_call("begin_define", typed_text(name), typed_json(given),
							   typed_flag(force), typed_json(session));
	Definition *def = definition_from_json(field_json(draft, "options"));
	Oid relid = field_relation(draft, "target");
	CatalogEntry *entry = NULL;
	const Definition *before = NULL;
	Source *source;
	Caller caller;

	if (!OidIsValid(relid))
		relid = claim_name(field_text(draft, "new_name"));
	if (OidIsValid(relid))
	{
		entry = take_first_turn(relid);
		before = entry->def;
		def->source_is_labelled = entry->state.replay != NULL;
	}
	def->is_stored = false;

	caller = become_owner(def, entry ? relation_owner(relid) : GetUserId());
	source = source_open(def);
	require_visible_rows(source->relations, true);
	query_push_snapshot();
	remote_reads_begin(source->parts[0].is_remote);
	draft =
		routine_call("vet_definition", draft, typed_relation(relid),
					 typed_json(source_spelling(source)), typed_json(source_outline(source, def)),
					 typed_json(before ? definition_to_json(before) : NULL),
					 typed_json(before ? state_to_json(&entry->state) : NULL));
	remote_reads_end(source->parts[0].is_remote);
	query_see_own_writes();
	if (entry == NULL)
		entry = enter_new_target(field_relation(draft, "target"), source);
	else if (before == NULL)
		backend_place_target(relid, source);
	backend_check_tables(def, source, entry->target);
	require_reader(entry->target);

	draft = routine_call("fit_columns", draft);
	query_see_own_writes();
	entry->def = definition_from_json(field_json(draft, "options"));
	entry->def->source_is_labelled = def->source_is_labelled;
	entry->def->has_links = entry->links != NULL;
	entry->state = state_from_json(field_json(draft, "state"));
	follow_source(entry, before, source, draft);
	catalog_save(entry);
	fit_journal(entry, draft);

	remote_reads_begin(source->parts[0].is_remote);
	(void) routine_call("fit_rows", draft);
	remote_reads_end(source->parts[0].is_remote);
	query_see_own_writes();
	take_over_rows(entry, source, draft);
	PopActiveSnapshot();
	restore_caller(caller);

	catalog_save(entry);
	return entry->target;
}

/* Drops a target's definition, runs and journal. */
void
forget_target(Oid relid)
{
	Target target = target_open(relid, true);
	Caller caller;

	if (strategy_of(target.entry->def)->runs->prepare != NULL)
	{
		(void) routine_call("end_capture", typed_relation(relid));
		target = target_open(relid, true);
	}
	caller = become_owner(target.entry->def, target.owner);
	(void) routine_call("leave_expiry", typed_relation(relid));
	(void) routine_call("open_journal", typed_relation(relid), typed_json(json_end(json_begin())));
	restore_caller(caller);

	catalog_forget(target.entry->target);
}
