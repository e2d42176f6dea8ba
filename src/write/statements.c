/*
 * statements.c
 *	  Writes with DELETE, UPDATE and INSERT, so that triggers, foreign keys, defaults and
 *	  partitions all behave as they do for any other statement.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "write/row_builder.h"
#include "write/statements.h"

#define CHANGES "scd2_changes"

/* A statement would skip in silence a row that another session has changed, so lock them first. */
void
statements_lock_rows(Changes *changes, TargetRows *stored)
{
	for (ChangeKind kind = 0; kind < CHANGE_INSERT; kind++)
	{
		ItemPointerData tid;
		Oid table;

		while (changes->queues[kind] != NULL && changes_next(changes, kind, &table, &tid))
			target_row_lock(stored, table, &tid);
	}
}

/* The condition that picks the stored row of change "c" in the target under an alias. */
static char *
place_sql(const Changes *changes, const char *alias)
{
	return psprintf(
		"%s.ctid OPERATOR(pg_catalog.=) c.place AND %s.tableoid OPERATOR(pg_catalog.=) c.place_table AND %s",
		alias, alias, stored_form_since_sql(&changes->map->form, changes->earliest_end, alias));
}

static char *
statement_sql(const Changes *changes, ChangeKind kind)
{
	const ColumnMap *map = changes->map;
	const char *target = relation_sql(map->target);
	List *names = NIL;
	List *values = NIL;
	ListCell *cell;

	foreach(cell, written_columns(map, kind))
	{
		names = lappend(names, NameStr(TupleDescAttr(map->desc, lfirst_int(cell) - 1)->attname));
		values = lappend(values, psprintf("c.c%d", lfirst_int(cell)));
	}
	if (kind == CHANGE_INSERT)
		return psprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM " CHANGES
						" c",
						target, name_list_text(names), list_text(values));
	if (kind == CHANGE_DELETE)
		return psprintf("DELETE FROM %s t USING " CHANGES " c WHERE %s", target,
						place_sql(changes, "t"));
	return psprintf("UPDATE %s t SET (%s) = ROW(%s) FROM " CHANGES " c WHERE %s", target,
					name_list_text(names), list_text(values), place_sql(changes, "t"));
}

/* The rows come from RETURNING, since a trigger or a default may have had a hand in them. */
static char *
journaled_sql(const Changes *changes, ChangeKind kind, const Journal *journal)
{
	const char *image = "scd2.row_image(t.*)";
	const char *before = kind == CHANGE_DELETE ? image : "NULL::pg_catalog.jsonb";
	const char *after = kind == CHANGE_DELETE ? "NULL::pg_catalog.jsonb" : image;

	if (kind != CHANGE_INSERT && kind != CHANGE_DELETE)
		before = psprintf("(SELECT scd2.row_image(o.*) FROM %s o WHERE %s)",
						  relation_sql(changes->map->target), place_sql(changes, "o"));
	return psprintf("WITH written (before, after) AS (%s RETURNING %s, %s)"
					" INSERT INTO %s (run_id, change, position, before, after)"
					" SELECT " INT64_FORMAT
					", '%s', pg_catalog.row_number() OVER (), before, after FROM written",
					statement_sql(changes, kind), before, after, relation_sql(journal->relid),
					journal->run_id, change_names[kind]);
}

/*
 * The plan must be a loop over the changes that fetches each row by its place: that reads nothing
 * else, and keeps their order. The settings end before any trigger runs.
 */
static SPIPlanPtr
plan_statement(const char *sql)
{
	static const char *const disabled[] = {"enable_hashjoin",
										   "enable_mergejoin",
										   "enable_seqscan",
										   "enable_indexscan",
										   "enable_bitmapscan",
										   "enable_material",
										   "jit"};
	int nest = NewGUCNestLevel();
	SPIPlanPtr plan = SPI_prepare(sql, 0, NULL);

	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
	for (size_t i = 0; i < lengthof(disabled); i++)
		setting_override(disabled[i], "off");
	setting_override("enable_nestloop", "on");
	setting_override("enable_tidscan", "on");
	ReleaseCachedPlan(SPI_plan_get_cached_plan(plan), NULL);
	AtEOXact_GUC(true, nest);
	return plan;
}

/* Makes the changes of one kind, and returns how many rows that wrote. */
int64
statements_write(Changes *changes, ChangeKind kind, const Journal *journal)
{
	EphemeralNamedRelationData queue = {
		.md = {.name = CHANGES,
			   .tupdesc = changes->slot->tts_tupleDescriptor,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) tuplestore_tuple_count(changes->queues[kind])},
		.reldata = changes->queues[kind]};
	char *sql = journal ? journaled_sql(changes, kind, journal) : statement_sql(changes, kind);
	int64 written;
	int result;

	SPI_connect();
	SPI_register_relation(&queue);
	result = SPI_execute_snapshot(plan_statement(sql), NULL, NULL, GetActiveSnapshot(),
								  InvalidSnapshot, false, true, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	written = (int64) SPI_processed;
	SPI_finish();
	return written;
}
