/*
 * journal.c
 *	  The table in which a target's latest runs are kept for scd2.undo.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "commands/tablecmds.h"
#include "ddl/target_table.h"
#include "definition/rights.h"
#include "journal/journal.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Creates or drops a target's journal as keep_undo says, and returns it. */
Oid
journal_open(Oid target, Oid journal, int keep_undo)
{
	Oid owner = relation_owner(target);

	/* It holds the target's rows, so it follows the target to a new owner. */
	if (OidIsValid(journal) && relation_owner(journal) != owner)
	{
		ATExecChangeOwner(journal, owner, true, AccessExclusiveLock);
		query_see_own_writes();
	}

	if (keep_undo == 0)
	{
		if (OidIsValid(journal))
			query_command(psprintf("DROP TABLE %s", relation_sql(journal)));
		return InvalidOid;
	}
	if (!OidIsValid(journal))
		journal = target_create_companion(
			target, target_companion_name(target, "__undo"),
			"(run_id bigint, change pg_catalog.text, position bigint, before pg_catalog.jsonb,"
			" after pg_catalog.jsonb, PRIMARY KEY (run_id, change, position))");

	/* A journal of 0.1.0 lacks these too. Compression would take longer than the rest of a run. */
	if (get_attnum(journal, "images") == InvalidAttrNumber)
		query_command(
			psprintf("ALTER TABLE %s ADD columns pg_catalog.text[], ADD images pg_catalog.bytea,"
					 " ALTER images SET STORAGE EXTERNAL",
					 relation_sql(journal)));
	return journal;
}

/* Stores a run's "state" or "settings". */
void
journal_put(Oid journal, int64 run_id, const char *change, Jsonb *value)
{
	query_command(psprintf(
		"INSERT INTO %s (run_id, change, position, before) VALUES (%lld, '%s', 1, %s)",
		relation_sql(journal), (long long) run_id, change, quote_literal_cstr(json_text(value))));
}

/* What journal_put() stored, or NULL. */
Jsonb *
journal_read(Oid journal, int64 run_id, const char *change)
{
	Datum value;

	if (!query_value(
			psprintf(
				"SELECT before::pg_catalog.jsonb FROM %s WHERE (run_id, change) OPERATOR(pg_catalog.=) (%lld, '%s')",
				relation_sql(journal), (long long) run_id, change),
			&value))
		return NULL;
	return DatumGetJsonbP(value);
}

/* Completes the journal of a run that wrote. */
void
journal_close_run(Oid journal, int64 run_id, Jsonb *state_before, int keep_undo)
{
	if (!OidIsValid(journal))
		return;
	journal_put(journal, run_id, "state", state_before);
	journal_trim(journal, keep_undo);
}

/* Drops all but the latest runs. It descends the index once for each, whatever their size. */
void
journal_trim(Oid journal, int keep_undo)
{
	const char *name;
	Datum last;

	if (!OidIsValid(journal))
		return;
	name = relation_sql(journal);
	if (query_value(
			psprintf(
				"WITH RECURSIVE runs (id) AS (SELECT pg_catalog.max(run_id) FROM %s UNION ALL"
				" SELECT (SELECT pg_catalog.max(run_id) FROM %s WHERE run_id OPERATOR(pg_catalog.<) runs.id)"
				" FROM runs WHERE runs.id IS NOT NULL) SELECT id::bigint FROM runs OFFSET %d LIMIT 1",
				name, name, keep_undo),
			&last))
		query_command(psprintf("DELETE FROM %s WHERE run_id OPERATOR(pg_catalog.<=) %lld", name,
							   (long long) DatumGetInt64(last)));
}

/* Drops all runs. */
void
journal_clear(Oid journal)
{
	if (OidIsValid(journal))
		query_command(psprintf("DELETE FROM %s", relation_sql(journal)));
}

/* An undo must not bring back marks that no longer fit the definition. */
void
journal_forget_marks(Oid journal)
{
	if (OidIsValid(journal))
		query_command(psprintf("UPDATE %s SET before = before OPERATOR(pg_catalog.-) 'marks'"
							   " WHERE change OPERATOR(pg_catalog.=) 'state'",
							   relation_sql(journal)));
}
