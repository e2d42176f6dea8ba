/*
 * dml.c
 *	  The one DELETE, UPDATE or INSERT that makes the changes of a kind.
 *
 * It reads the queue as a named tuplestore. It goes straight to the executor, since SPI could not
 * stream RETURNING under the run's snapshot, and would quote the statement in every error.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "read/target_rows.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/dml.h"

#define CHANGES "scd2_changes"

/* The journal takes its rows from RETURNING, since a trigger may have had a hand in them. */
typedef struct JournalReceiver
{
	DestReceiver base;
	JournalWriter *journal;
	ChangeKind kind;
	List *attnums; /* of the returned columns, which the stored row's place follows */
	TargetRows *stored;
	RowValues before;
	RowValues after;
} JournalReceiver;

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

static char *
returning_sql(const ColumnMap *map, const JournalReceiver *receiver)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, receiver->attnums)
		items =
			lappend(items, psprintf("t.%s", quote_identifier(column_name(map, lfirst_int(cell)))));
	if (receiver->kind != CHANGE_INSERT)
		items = lappend(items, "c.place_table, c.place");
	return psprintf(" RETURNING %s", list_text(items));
}

/* The statement's own snapshot still shows the row as it was. */
static bool
note_returned_row(TupleTableSlot *slot, DestReceiver *self)
{
	JournalReceiver *receiver = (JournalReceiver *) self;
	ChangeKind kind = receiver->kind;
	int count = list_length(receiver->attnums);

	slot_getallattrs(slot);
	for (int i = 0; i < count; i++)
	{
		receiver->after.values[list_nth_int(receiver->attnums, i) - 1] = slot->tts_values[i];
		receiver->after.nulls[list_nth_int(receiver->attnums, i) - 1] = slot->tts_isnull[i];
	}
	if (kind != CHANGE_INSERT)
		target_row_fetch(receiver->stored, DatumGetObjectId(slot->tts_values[count]),
						 (ItemPointer) DatumGetPointer(slot->tts_values[count + 1]),
						 receiver->before.values, receiver->before.nulls);
	journal_writer_note(receiver->journal, kind, kind == CHANGE_INSERT ? NULL : &receiver->before,
						kind == CHANGE_DELETE ? NULL : &receiver->after);
	return true;
}

static JournalReceiver *
receiver_create(const ColumnMap *map, ChangeKind kind, JournalWriter *journal)
{
	JournalReceiver *receiver = palloc(sizeof(JournalReceiver));

	*receiver = (JournalReceiver){
		.base = *None_Receiver,
		.journal = journal,
		.kind = kind,
		.attnums = kind == CHANGE_DELETE ? NIL : journal_writer_columns(journal, kind),
		.stored = target_rows_open(map),
		.before = row_values_create(map),
		.after = row_values_create(map)};
	receiver->base.receiveSlot = note_returned_row;
	return receiver;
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
run_plan(PlannedStmt *plan, const char *sql, QueryEnvironment *environment, DestReceiver *receiver,
		 bool fires_triggers)
{
	QueryDesc *query;
	int64 processed;

	/* A rule may NOTIFY. */
	if (plan->commandType == CMD_UTILITY)
	{
		ProcessUtility(plan, sql, false, PROCESS_UTILITY_QUERY, NULL, environment, receiver, NULL);
		return 0;
	}
	PushCopiedSnapshot(GetActiveSnapshot());
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, receiver, NULL,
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
 * "journal" may be NULL. Without "fires_triggers" the AFTER triggers wait for the caller's
 * AfterTriggerEndQuery().
 */
int64
dml_run(Changes *changes, ChangeKind kind, JournalWriter *journal, bool fires_triggers)
{
	EphemeralNamedRelationData queue = {
		.md = {.name = CHANGES,
			   .tupdesc = changes->slot->tts_tupleDescriptor,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) tuplestore_tuple_count(changes->queues[kind])},
		.reldata = changes->queues[kind]};
	QueryEnvironment *environment = create_queryEnv();
	JournalReceiver *receiver = journal ? receiver_create(changes->map, kind, journal) : NULL;
	char *sql = psprintf("%s%s", statement_sql(changes, kind),
						 receiver ? returning_sql(changes->map, receiver) : "");
	int64 written = 0;
	ListCell *cell;

	register_ENR(environment, &queue);
	foreach(cell, plan_statement(sql, environment))
	{
		PlannedStmt *plan = lfirst_node(PlannedStmt, cell);
		int64 processed = run_plan(plan, sql, environment,
								   receiver && plan->hasReturning ? &receiver->base : None_Receiver,
								   fires_triggers);

		if (plan->canSetTag)
			written = processed;
		query_see_own_writes();
	}
	if (receiver != NULL)
		target_rows_close(receiver->stored);
	return written;
}
