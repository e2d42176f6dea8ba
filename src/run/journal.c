/*
 * journal.c
 *	  The table in which a target's latest runs are kept for scd2.undo.
 */
#include "postgres.h"

#include "commands/tablecmds.h"
#include "definition/session.h"
#include "definition/target.h"
#include "run/journal.h"
#include "util/json.h"
#include "util/query.h"
#include "utils/builtins.h"

static void
journal_drop(Entry *entry)
{
	if (OidIsValid(entry->journal))
		query_command(psprintf("DROP TABLE %s", relation_sql(entry->journal)));
	entry->journal = InvalidOid;
}

/* Creates or drops the journal as keep_undo says, and returns it. */
Oid
journal_open(Entry *entry)
{
	Oid owner = relation_owner(entry->target);

	/* It holds the target's rows, so it follows the target to a new owner. */
	if (OidIsValid(entry->journal) && relation_owner(entry->journal) != owner)
	{
		ATExecChangeOwner(entry->journal, owner, true, AccessExclusiveLock);
		query_see_own_writes();
	}

	if (entry->def->keep_undo == 0)
		journal_drop(entry);
	else if (!OidIsValid(entry->journal))
		entry->journal = target_create_companion(
			entry->target, target_companion_name(entry->target, "__undo"),
			"(run_id bigint, change pg_catalog.text, position bigint, before pg_catalog.jsonb,"
			" after pg_catalog.jsonb, PRIMARY KEY (run_id, change, position))");
	return entry->journal;
}

/* Completes the journal of a run that wrote. */
void
journal_close_run(const Entry *entry, int64 run_id, Jsonb *state_before)
{
	if (!OidIsValid(entry->journal))
		return;
	query_command(
		psprintf("INSERT INTO %s (run_id, change, position, before) VALUES (%lld, 'state', 1, %s)",
				 relation_sql(entry->journal), (long long) run_id,
				 quote_literal_cstr(json_text(state_before))));
	journal_trim(entry);
}

void
journal_trim(const Entry *entry)
{
	const char *journal;

	if (!OidIsValid(entry->journal))
		return;
	journal = relation_sql(entry->journal);
	query_command(
		psprintf("DELETE FROM %s WHERE run_id OPERATOR(pg_catalog.<=) (SELECT run_id FROM %s"
				 " WHERE change OPERATOR(pg_catalog.=) 'state' ORDER BY 1 DESC OFFSET %d LIMIT 1)",
				 journal, journal, entry->def->keep_undo));
}

void
journal_clear(const Entry *entry)
{
	if (OidIsValid(entry->journal))
		query_command(psprintf("DELETE FROM %s", relation_sql(entry->journal)));
}

/* An undo must not bring back marks that no longer fit the definition. */
void
journal_forget_marks(const Entry *entry)
{
	if (OidIsValid(entry->journal))
		query_command(psprintf("UPDATE %s SET before = before OPERATOR(pg_catalog.-) 'marks'"
							   " WHERE change OPERATOR(pg_catalog.=) 'state'",
							   relation_sql(entry->journal)));
}
