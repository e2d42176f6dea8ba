/*
 * query.c
 *	  Running generated SQL.
 *
 * Reads go straight to the executor, under the active snapshot, so that all reads of a run see
 * the same data and their rows stream instead of piling up.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/query.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

typedef struct Receiver
{
	DestReceiver base;
	RowCallback callback; /* NULL to stop at the first row */
	void *arg;
	MemoryContext context;
	bool has_rows;
} Receiver;

typedef struct FirstValue
{
	bool found;
	Datum value;
} FirstValue;

static const RemoteTables *remote_tables = NULL;

/* A cursor position would point into the caller's statement, so show the generated text. */
static void
show_generated_sql(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
		errcontext("scd2 made this query from the definition, to read the source or the target");
	}
}

/* Has all later queries look out for such tables. */
void
query_set_remote_tables(const RemoteTables *tables)
{
	remote_tables = tables;
}

/* Whether any of a query's range table entries is a table whose rows lie on other servers. */
static bool
reads_remote_table(List *rtable)
{
	ListCell *cell;

	foreach(cell, rtable)
	{
		const RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION && relation_is_remote(entry->relid))
			return true;
	}
	return false;
}

/* Whether a table's rows lie on other servers, so that only the planner can reach them. */
bool
relation_is_remote(Oid relid)
{
	return remote_tables != NULL && remote_tables->is_remote(relid);
}

/*
 * Takes this session's settings along to other servers, if "is_remote". The queries of this file do
 * that themselves, but a PL/pgSQL routine that reads a source or a target needs it done around it.
 */
void
remote_reads_begin(bool is_remote)
{
	if (is_remote)
		remote_tables->begin_query();
}

/* Gives the other servers their own settings back. */
void
remote_reads_end(bool is_remote)
{
	if (is_remote)
		remote_tables->end_query();
}

/* Analyzes one SELECT. This locks the relations that it names. */
Query *
query_analyze(const char *sql)
{
	ErrorContextCallback callback = {error_context_stack, show_generated_sql, (void *) sql};
	List *statements;
	Query *query;

	error_context_stack = &callback;
	statements = pg_parse_query(sql);
	if (list_length(statements) != 1)
		elog(ERROR, "generated SQL is not one statement");
	query = parse_analyze_fixedparams(linitial_node(RawStmt, statements), sql, NULL, 0, NULL);
	error_context_stack = callback.previous;

	if (query->commandType != CMD_SELECT)
		elog(ERROR, "generated SQL is not a SELECT");
	return query;
}

/* Plans an analyzed SELECT, with parallel workers allowed. */
PlannedStmt *
query_plan(Query *query, const char *sql)
{
	Query *rewritten = linitial_node(Query, pg_rewrite_query(query));

	return pg_plan_query(rewritten, sql, CURSOR_OPT_PARALLEL_OK, NULL);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext previous;

	receiver->has_rows = true;
	if (receiver->callback == NULL)
		return false;
	previous = MemoryContextSwitchTo(receiver->context);
	slot_getallattrs(slot);
	receiver->callback(receiver->arg, slot);
	MemoryContextSwitchTo(previous);
	return true;
}

static void
execute_plan(PlannedStmt *plan, const char *sql, Receiver *receiver)
{
	bool is_remote = reads_remote_table(plan->rtable);
	QueryDesc *query;

	remote_reads_begin(is_remote);

	receiver->base = *None_Receiver;
	receiver->base.receiveSlot = receive_row;
	receiver->context = CurrentMemoryContext;
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, &receiver->base, NULL,
							NULL, 0);
	ExecutorStart(query, 0);
	compat_executor_run(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	remote_reads_end(is_remote);
}

/* The callback runs in the caller's memory context. */
void
query_execute(PlannedStmt *plan, const char *sql, RowCallback callback, void *arg)
{
	execute_plan(plan, sql, &(Receiver){.callback = callback, .arg = arg});
}

/* Does the same for a query that the caller has started, and will end. */
void
query_run(QueryDesc *query, RowCallback callback, void *arg)
{
	Receiver receiver = {*None_Receiver, callback, arg, CurrentMemoryContext};

	receiver.base.receiveSlot = receive_row;
	query->dest = &receiver.base;
	compat_executor_run(query);
	query->dest = None_Receiver;
}

/* Runs a SELECT, and hands each row to the callback. */
void
query_each(const char *sql, RowCallback callback, void *arg)
{
	query_execute(query_plan(query_analyze(sql), sql), sql, callback, arg);
}

static void
keep_first_value(void *arg, TupleTableSlot *slot)
{
	FirstValue *first = arg;
	Form_pg_attribute column = TupleDescAttr(slot->tts_tupleDescriptor, 0);

	if (first->found || slot->tts_isnull[0])
		return;
	first->found = true;
	first->value = datumCopy(slot->tts_values[0], column->attbyval, column->attlen);
}

/* The first value of the first column that is not NULL, if there is one. */
bool
query_value(const char *sql, Datum *value)
{
	FirstValue first = {0};

	query_each(sql, keep_first_value, &first);
	*value = first.value;
	return first.found;
}

/*
 * Stops at the first row. With LIMIT 1 the planner would bet on a sequential scan meeting a match
 * early, and the rows of one day lie together, mostly at the end.
 */
bool
query_exists(const char *sql)
{
	Query *query = linitial_node(Query, pg_rewrite_query(query_analyze(sql)));
	Receiver receiver = {0};

	execute_plan(pg_plan_query(query, sql, 0, NULL), sql, &receiver);
	return receiver.has_rows;
}

/*
 * Whether a query with ORDER BY has a row that an index leads straight to. False says nothing: the
 * query is not run at all if it would have to sort.
 */
bool
query_exists_by_index(const char *sql)
{
	char *first = psprintf("%s LIMIT 1", sql);
	Query *query = linitial_node(Query, pg_rewrite_query(query_analyze(first)));
	PlannedStmt *plan = pg_plan_query(query, first, 0, NULL);
	const Plan *rows = IsA(plan->planTree, Limit) ? plan->planTree->lefttree : NULL;
	Receiver receiver = {0};

	if (rows != NULL && rows->startup_cost < rows->total_cost / 2)
		execute_plan(plan, first, &receiver);
	return receiver.has_rows;
}

static void
keep_string(void *arg, TupleTableSlot *slot)
{
	List **strings = arg;

	if (!slot->tts_isnull[0])
		*strings = lappend(*strings, TextDatumGetCString(slot->tts_values[0]));
}

/* The values of a column of type text. */
List *
query_strings(const char *sql)
{
	List *strings = NIL;

	query_each(sql, keep_string, &strings);
	return strings;
}

/* Runs a statement that writes. See query_see_own_writes() for the snapshot. */
void
query_command(const char *sql)
{
	int result;

	SPI_connect();
	result = SPI_execute_snapshot(SPI_prepare(sql, 0, NULL), NULL, NULL, GetActiveSnapshot(),
								  InvalidSnapshot, false, true, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	SPI_finish();
	query_see_own_writes();
}

static void
show_purpose(void *purpose)
{
	errcontext("scd2 was %s", (char *) purpose);
}

/* The same, and an error says what the statement was for: "building the index". */
void
query_command_for(const char *purpose, const char *sql)
{
	ErrorContextCallback callback = {error_context_stack, show_purpose,
									 unconstify(char *, purpose)};

	error_context_stack = &callback;
	query_command(sql);
	error_context_stack = callback.previous;
}

/* A relation's name with its schema, quoted. */
char *
relation_sql(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* A type's name that means the same under any search_path. */
char *
type_sql(Oid type, int32 typmod)
{
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

/* A COLLATE clause with a leading space, or nothing where the type's own applies. */
char *
collation_sql(Oid type, Oid collation)
{
	if (!OidIsValid(collation) || collation == get_typcollation(type))
		return "";
	return psprintf(" COLLATE %s", generate_collation_name(collation));
}

/* Sets a parameter until the current GUC nest level ends. */
void
setting_override(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

/*
 * Lets later reads see this transaction's writes so far, and nothing else that is new. The active
 * snapshot must be one that the caller pushed as a copy.
 */
void
query_see_own_writes(void)
{
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
}

/* Pushes a copy of the newest snapshot that the isolation level allows. */
void
query_push_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

/* A value as its type's output function gives it, under the settings in force. */
char *
value_text(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* A composite value, which holds no TOAST pointers. */
Datum
row_datum(TupleDesc desc, Datum *values, bool *nulls)
{
	return HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
}
