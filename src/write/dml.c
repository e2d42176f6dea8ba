/*
 * dml.c
 *	  The one DELETE, UPDATE or INSERT that makes the changes of a kind.
 *
 * It reads the queue as a named tuplestore. It goes straight to the executor, since SPI would
 * quote the statement in every error.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/dml.h"

#define CHANGES "scd2_changes"

/* The command that makes a kind of change. */
CmdType
dml_command(ChangeKind kind)
{
	return kind == CHANGE_INSERT ? CMD_INSERT : kind == CHANGE_DELETE ? CMD_DELETE : CMD_UPDATE;
}

static char *
column_name(const ColumnMap *map, int attnum)
{
	return NameStr(TupleDescAttr(map->desc, attnum - 1)->attname);
}

static char *
statement_sql(const Changes *changes, ChangeKind kind)
{
	const ColumnMap *map = changes->map;
	const char *target = relation_sql(map->target);
	const char *place = psprintf(
		"t.ctid OPERATOR(pg_catalog.=) c.place AND t.tableoid OPERATOR(pg_catalog.=) c.place_table AND %s",
		stored_form_since_sql(&map->form, changes->earliest_end, "t"));
	List *names = NIL;
	List *values = NIL;
	ListCell *cell;

	foreach(cell, changes->columns[kind])
	{
		names = lappend(names, column_name(map, lfirst_int(cell)));
		values = lappend(values, psprintf("c.c%d", lfirst_int(cell)));
	}
	if (kind == CHANGE_INSERT)
		return psprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM " CHANGES
						" c",
						target, name_list_text(names), list_text(values));
	if (kind == CHANGE_DELETE)
		return psprintf("DELETE FROM %s t USING " CHANGES " c WHERE %s", target, place);
	return psprintf("UPDATE %s t SET (%s) = ROW(%s) FROM " CHANGES " c WHERE %s", target,
					name_list_text(names), list_text(values), place);
}

/* A position in the generated text would seem to point into the caller's statement. */
static void
hide_position(void *unused)
{
	errposition(0);
}

/*
 * The plan must be a loop over the changes that fetches each row by its place: that reads nothing
 * else, and keeps their order. The settings end before any trigger runs. Rules may add plans.
 */
static List *
plan_statement(const char *sql, QueryEnvironment *environment)
{
	static const char *const disabled[] = {"enable_hashjoin",
										   "enable_mergejoin",
										   "enable_seqscan",
										   "enable_indexscan",
										   "enable_bitmapscan",
										   "enable_material",
										   "jit"};
	ErrorContextCallback callback = {error_context_stack, hide_position};
	int nest = NewGUCNestLevel();
	List *queries;
	List *plans;

	error_context_stack = &callback;
	queries = pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, pg_parse_query(sql)), sql,
												 NULL, 0, environment);
	error_context_stack = callback.previous;

	for (size_t i = 0; i < lengthof(disabled); i++)
		setting_override(disabled[i], "off");
	setting_override("enable_nestloop", "on");
	setting_override("enable_tidscan", "on");
	plans = pg_plan_queries(queries, sql, 0, NULL);
	AtEOXact_GUC(true, nest);
	return plans;
}

static int64
run_plan(PlannedStmt *plan, const char *sql, QueryEnvironment *environment, bool fires_triggers)
{
	QueryDesc *query;
	int64 processed;

	/* A rule may NOTIFY. */
	if (plan->commandType == CMD_UTILITY)
	{
		ProcessUtility(plan, sql, false, PROCESS_UTILITY_QUERY, NULL, environment, None_Receiver,
					   NULL);
		return 0;
	}
	PushCopiedSnapshot(GetActiveSnapshot());
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL,
							environment, 0);
	ExecutorStart(query, fires_triggers ? 0 : EXEC_FLAG_SKIP_TRIGGERS);
	compat_executor_run(query);
	processed = (int64) query->estate->es_processed;
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	return processed;
}

/*
 * Makes the changes of one kind, lets later reads see them, and returns how many rows that wrote.
 * Without "fires_triggers" the AFTER triggers wait for the caller's
 * AfterTriggerEndQuery().
 */
int64
dml_run(Changes *changes, ChangeKind kind, bool fires_triggers)
{
	EphemeralNamedRelationData queue = {
		.md = {.name = CHANGES,
			   .tupdesc = changes->slot->tts_tupleDescriptor,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) tuplestore_tuple_count(changes->queues[kind])},
		.reldata = changes->queues[kind]};
	QueryEnvironment *environment = create_queryEnv();
	char *sql = statement_sql(changes, kind);
	int64 written = 0;
	ListCell *cell;

	register_ENR(environment, &queue);
	foreach(cell, plan_statement(sql, environment))
	{
		PlannedStmt *plan = lfirst_node(PlannedStmt, cell);
		int64 processed = run_plan(plan, sql, environment, fires_triggers);

		if (plan->canSetTag)
			written = processed;
		query_see_own_writes();
	}
	return written;
}
