/*
 * plain_scan.c
 *	  Runs a query whose rows come straight from sequential scans, a page at a time.
 *
 * The executor starts and runs the query, so it checks privileges, prunes partitions and divides
 * the pages among workers. But a SeqScan node whose rows would reach the top unchanged hands them
 * to the callback itself, and tells the executor of none. Its conditions, among them those of row
 * security, and its expressions are still the executor's, unless they only bound a time and fetch
 * columns.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "miscadmin.h"
#include "read/page_scan.h"
#include "read/plain_scan.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* The values of a time column that meet a condition. Dates are counts of days here. */
typedef struct Times
{
	RangeSet *ranges;
	bool has_greatest; /* INSTANT_MAX, which no range can hold */
	bool has_null;
} Times;

/* A scan's conditions, if they are all about one time column. */
typedef struct TimeFilter
{
	const Var *column; /* NULL if there are no conditions */
	Times times;
} TimeFilter;

typedef struct Consumer
{
	RowCallback callback;
	void *arg;
	MemoryContext context;
} Consumer;

/* Of the innermost query at work. A node has no room for it. */
static const Consumer *consumer;

static bool
is_filtered_column(TimeFilter *filter, const Node *node)
{
	const Var *column = (const Var *) node;

	if (!IsA(node, Var) || column->varattno <= 0 ||
		(column->vartype != TIMESTAMPTZOID && column->vartype != TIMESTAMPOID &&
		 column->vartype != DATEOID))
		return false;
	if (filter->column == NULL)
		filter->column = column;
	return filter->column->varattno == column->varattno;
}

static inline int64
time_number(Oid type, Datum value)
{
	return type == DATEOID ? DatumGetDateADT(value) : DatumGetTimestamp(value);
}

static bool
read_bound(TimeFilter *filter, const OpExpr *comparison, Times *times)
{
	Oid function = comparison->opfuncid;
	bool is_start =
		function == F_TIMESTAMPTZ_GE || function == F_TIMESTAMP_GE || function == F_DATE_GE;
	const Const *bound;
	int64 at;

	if (!is_start && function != F_TIMESTAMPTZ_LT && function != F_TIMESTAMP_LT &&
		function != F_DATE_LT)
		return false;
	bound = lsecond(comparison->args);
	if (!is_filtered_column(filter, linitial(comparison->args)) || !IsA(bound, Const) ||
		bound->constisnull)
		return false;
	at = time_number(filter->column->vartype, bound->constvalue);
	*times = (Times){is_start ? ranges_of(at, INSTANT_MAX) : ranges_of(INSTANT_MIN, at), is_start};
	return true;
}

/* Works out the times that meet all of some conditions, or any. False if that cannot be told. */
static bool
read_conditions(TimeFilter *filter, List *conditions, bool all, Times *times)
{
	ListCell *cell;

	*times = (Times){all ? ranges_of(INSTANT_MIN, INSTANT_MAX) : ranges_empty(), all, all};
	foreach(cell, conditions)
	{
		Node *node = lfirst(cell);
		Times part = {ranges_empty(), .has_null = true};
		bool is_known = false;

		if (IsA(node, OpExpr))
			is_known = read_bound(filter, (OpExpr *) node, &part);
		else if (IsA(node, NullTest) && ((NullTest *) node)->nulltesttype == IS_NULL)
			is_known = is_filtered_column(filter, (Node *) ((NullTest *) node)->arg);
		else if (IsA(node, BoolExpr) && ((BoolExpr *) node)->boolop != NOT_EXPR)
			is_known = read_conditions(filter, ((BoolExpr *) node)->args,
									   ((BoolExpr *) node)->boolop == AND_EXPR, &part);
		if (!is_known)
			return false;
		if (all)
			*times =
				(Times){ranges_intersect(times->ranges, part.ranges),
						times->has_greatest && part.has_greatest, times->has_null && part.has_null};
		else
			*times =
				(Times){ranges_union(times->ranges, part.ranges),
						times->has_greatest || part.has_greatest, times->has_null || part.has_null};
	}
	return true;
}

/* The column or the constant that an entry of a select list is, or NULL. */
static const Expr *
fetched_value(const TargetEntry *entry)
{
	const Expr *value = entry->expr;

	while (IsA(value, RelabelType))
		value = ((const RelabelType *) value)->arg;
	return IsA(value, Const) || (IsA(value, Var) && ((const Var *) value)->varattno > 0) ? value
																						 : NULL;
}

/* Whether a scan computes nothing but a TimeFilter, which it then fills in. */
static bool
scan_only_fetches(const Plan *scan, TimeFilter *filter)
{
	ListCell *cell;

	foreach(cell, scan->targetlist)
	{
		if (fetched_value(lfirst(cell)) == NULL)
			return false;
	}
	filter->column = NULL;
	return read_conditions(filter, scan->qual, true, &filter->times);
}

/* Whether a plan has no expression that would be worth compiling. */
bool
plan_only_fetches(const Plan *plan)
{
	TimeFilter ignored;
	ListCell *cell;

	if (IsA(plan, Gather))
		return plan_only_fetches(plan->lefttree);
	if (!IsA(plan, Append))
		return IsA(plan, SeqScan) && scan_only_fetches(plan, &ignored);
	foreach(cell, ((const Append *) plan)->appendplans)
	{
		if (!plan_only_fetches(lfirst(cell)))
			return false;
	}
	return true;
}

static void
fetch_rows(PlanState *node, PageScan *pages, const TimeFilter *filter, Consumer to)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(ExecGetResultType(node), &TTSOpsVirtual);
	const Times *times = &filter->times;
	Oid type = filter->column ? filter->column->vartype : InvalidOid;
	TimeRange latest = {0, 0}; /* the range that a row was last found in */
	Datum time;
	bool time_is_null;
	ListCell *cell;

	foreach(cell, node->plan->targetlist)
	{
		const Expr *value = fetched_value(lfirst(cell));
		int i = foreach_current_index(cell);

		if (IsA(value, Var))
			page_scan_want(pages, ((const Var *) value)->varattno, &slot->tts_values[i],
						   &slot->tts_isnull[i]);
		else
		{
			slot->tts_values[i] = ((const Const *) value)->constvalue;
			slot->tts_isnull[i] = ((const Const *) value)->constisnull;
		}
	}
	page_scan_want(pages, filter->column ? filter->column->varattno : InvalidAttrNumber, &time,
				   &time_is_null);
	ExecStoreVirtualTuple(slot);

	MemoryContextSwitchTo(to.context);
	while (page_scan_next(pages))
	{
		int64 at;

		page_scan_read(pages);
		at = time_number(type, time);
		if (time_is_null || at == INSTANT_MAX)
		{
			if (!(time_is_null ? times->has_null : times->has_greatest))
				continue;
		}
		else if (unlikely(at < latest.start || at >= latest.end))
		{
			const TimeRange *range = ranges_find(times->ranges, at);

			if (range == NULL)
				continue;
			latest = *range;
		}
		to.callback(to.arg, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
}

static void
compute_rows(ScanState *node, PageScan *pages, Consumer to)
{
	ExprContext *expressions = node->ps.ps_ExprContext;

	expressions->ecxt_scantuple = node->ss_ScanTupleSlot;
	while (page_scan_next(pages))
	{
		TupleTableSlot *slot =
			ExecStoreBufferHeapTuple(&pages->tuple, node->ss_ScanTupleSlot, pages->heap->rs_cbuf);
		MemoryContext previous;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(expressions);
		if (!ExecQual(node->ps.qual, expressions))
			continue;
		if (node->ps.ps_ProjInfo != NULL)
			slot = ExecProject(node->ps.ps_ProjInfo);
		slot_getallattrs(slot);
		previous = MemoryContextSwitchTo(to.context);
		to.callback(to.arg, slot);
		MemoryContextSwitchTo(previous);
	}
	ExecClearTuple(node->ss_ScanTupleSlot);
}

/* In place of ExecSeqScan(). */
static TupleTableSlot *
hand_over_rows(PlanState *node)
{
	ScanState *scan = (ScanState *) node;
	MemoryContext context = CurrentMemoryContext;
	TimeFilter filter;
	PageScan *pages;

	/* A parallel scan has begun already. */
	if (scan->ss_currentScanDesc == NULL)
		scan->ss_currentScanDesc =
			table_beginscan(scan->ss_currentRelation, node->state->es_snapshot, 0, NULL);
	pages = page_scan_begin(scan->ss_currentScanDesc);
	if (scan_only_fetches(node->plan, &filter))
		fetch_rows(node, pages, &filter, *consumer);
	else
		compute_rows(scan, pages, *consumer);
	MemoryContextSwitchTo(context);
	return NULL;
}

/* A node that auto_explain measures is left alone, or it would report no rows. */
static void
take_over(PlanState *node)
{
	if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			take_over(((AppendState *) node)->appendplans[i]);
	}
	else if (IsA(node, SeqScanState) && node->instrument == NULL &&
			 page_scan_can_read(((ScanState *) node)->ss_currentRelation))
		ExecSetExecProcNode(node, hand_over_rows);
}

/* Does what query_run() does. */
void
plain_scan_run(QueryDesc *query, RowCallback callback, void *arg)
{
	const Consumer *outer = consumer;
	Consumer own = {callback, arg, CurrentMemoryContext};

	take_over(query->planstate);
	consumer = &own;
	PG_TRY();
	{
		query_run(query, callback, arg);
	}
	PG_FINALLY();
	{
		consumer = outer;
	}
	PG_END_TRY();
}

/* Does what query_execute() does. */
void
plain_scan_execute(PlannedStmt *plan, const char *sql, RowCallback callback, void *arg)
{
	QueryDesc *query;

	/* Among the others are all plans that read remote tables. */
	if (!IsA(plan->planTree, SeqScan) && !IsA(plan->planTree, Append))
	{
		query_execute(plan, sql, callback, arg);
		return;
	}
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL,
							NULL, 0);
	ExecutorStart(query, 0);
	plain_scan_run(query, callback, arg);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}
