/*
 * journal.c
 *	  A merge's part in the table <target>__journal. The rules are PL/pgSQL, in sql/journal/.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class_d.h"
#include "definition/rights.h"
#include "journal/journal.h"
#include "utils/lsyscache.h"

static bool
has_columns(Oid relid, const char *first, const char *second, const char *third)
{
	return get_attnum(relid, first) != InvalidAttrNumber &&
		   get_attnum(relid, second) != InvalidAttrNumber &&
		   get_attnum(relid, third) != InvalidAttrNumber;
}

/* The rule of scd2_engine.is_journal(). */
bool
is_journal(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_RELATION &&
		   (has_columns(relid, "scd2_run", "scd2_position", "scd2_action") ||
			has_columns(relid, "run_id", "change", "position"));
}

/* Whether a trigger is one of those in sql/journal/triggers.sql. */
bool
is_journal_trigger(const Trigger *trigger)
{
	static const char *const names[] = {"scd2_journal_edit", "scd2_journal_insert",
										"scd2_journal_update", "scd2_journal_delete"};

	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strcmp(trigger->tgname, names[i]) == 0)
			return true;
	}
	return false;
}

/* A journal holds the target's rows, so it follows the target to a new owner. */
void
journal_hand_over(Oid target, Oid journal)
{
	Caller caller;
	Typed commands;

	if (!OidIsValid(journal) || relation_owner(journal) == relation_owner(target))
		return;
	caller = become_role(BOOTSTRAP_SUPERUSERID);
	commands = routine_call("hand_over_sql", typed_relation(target), typed_relation(journal));
	if (!commands.is_null)
		(void) routine_call("execute_under", typed_text("pg_catalog, pg_temp"), commands);
	restore_caller(caller);
}

/* Begins a merge in the journal of a target whose definition asks for one. */
Journal
journal_begin_run(Oid target, int64 run_id, Jsonb *state_before, bool is_load)
{
	Typed journal =
		routine_call("begin_entries", typed_relation(target), typed_number(run_id),
					 typed_text("merge"), typed_json(state_before), typed_flag(is_load));

	query_see_own_writes();
	return (Journal){journal.is_null ? InvalidOid : DatumGetObjectId(journal.value), run_id};
}

/* Ends it, after it has written so many rows. */
void
journal_end_run(Oid target, const Journal *journal, int64 written)
{
	(void) routine_call("end_entries", typed_relation(target), typed_number(journal->run_id),
						typed_number(written));
	query_see_own_writes();
}
