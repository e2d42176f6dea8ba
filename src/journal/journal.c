/*
 * journal.c
 *	  A merge's part in the table <target>__journal. The rules are PL/pgSQL, in sql/journal/.
 *
 * They cost several times as much as a small merge. So a journal that is known to fit its target
 * is not checked again, and a run gets its head only when it is about to write.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class_d.h"
#include "definition/rights.h"
#include "journal/fitted.h"
#include "journal/journal.h"
#include "utils/lsyscache.h"

typedef struct Head
{
	Oid target;
	Jsonb *state_before;
	bool is_added;
} Head;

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
	Head *head = palloc(sizeof(Head));
	Oid journal = fitted_journal(target);
	uint64 age = fitted_age();

	*head = (Head){target, state_before, is_load || !OidIsValid(journal)};
	if (head->is_added)
	{
		Typed opened =
			routine_call("begin_entries", typed_relation(target), typed_number(run_id),
						 typed_text("merge"), typed_json(state_before), typed_flag(is_load));

		query_see_own_writes();
		journal = opened.is_null ? InvalidOid : DatumGetObjectId(opened.value);
		fitted_note(target, journal, age);
	}
	return (Journal){journal, run_id, head};
}

/* Must come before the merge's first change to the target. "journal" may be NULL. */
void
journal_before_writing(const Journal *journal)
{
	if (journal == NULL || journal->head->is_added)
		return;
	(void) routine_call("begin_in_journal", typed_relation(journal->head->target),
						typed_relation(journal->relid), typed_number(journal->run_id),
						typed_text("merge"), typed_json(journal->head->state_before),
						typed_flag(false));
	query_see_own_writes();
	journal->head->is_added = true;
}

/* Ends the merge, after it has written so many rows. */
void
journal_end_run(Oid target, const Journal *journal, int64 written)
{
	if (journal->head->is_added)
		(void) routine_call("end_entries", typed_relation(target), typed_number(journal->run_id),
							typed_number(written));
	else if (written == 0)
		(void) routine_call("age_journal", typed_relation(target), typed_relation(journal->relid));
	else
		elog(ERROR, "a run wrote without a head in its journal");
	query_see_own_writes();
}
