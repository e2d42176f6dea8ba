/*
 * scans.c
 *	  Divides the reading of the source and the target among the members.
 *
 * The planner decides whether the source can be read in parallel, and by how many workers, so its
 * settings and its rules of safety apply. The members run the plan below its Gather node. A source
 * that needs more than scans, such as a join, is left to one process, in which it keeps its Gather.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "backend/parallel/team.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "definition/row_expression.h"
#include "executor/executor.h"
#include "executor/nodeAppend.h"
#include "executor/nodeBitmapHeapscan.h"
#include "executor/nodeIndexonlyscan.h"
#include "executor/nodeIndexscan.h"
#include "executor/nodeSeqscan.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "read/absence.h"
#include "read/plain_scan.h"
#include "read/source_scan.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* Saves planning for a source that is plainly too small, or that only one process can read. */
static bool
source_may_divide(const Source *source)
{
	bool is_large = false;
	ListCell *cell;

	foreach(cell, source->relations)
	{
		Relation relation = relation_open(lfirst_oid(cell), AccessShareLock);
		char kind = relation->rd_rel->relkind;

		is_large |= relation->rd_rel->relhassubclass ||
					(RELKIND_HAS_STORAGE(kind) && RelationGetNumberOfBlocks(relation) >=
													  (BlockNumber) min_parallel_table_scan_size);
		relation_close(relation, NoLock);
		if (kind == RELKIND_FOREIGN_TABLE || relation_is_remote(lfirst_oid(cell)))
			return false;
	}
	return is_large;
}

static bool
target_may_divide(Oid target)
{
	ListCell *cell;

	if (!OidIsValid(target))
		return true;
	foreach(cell, find_all_inheritors(target, AccessShareLock, NULL))
	{
		if (get_rel_persistence(lfirst_oid(cell)) == RELPERSISTENCE_TEMP ||
			get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return false;
	}
	return true;
}

/* The engine evaluates these outside any query, so the planner has not seen them. */
static bool
expression_is_safe(const RowExpression *expression)
{
	Query *query = makeNode(Query);

	if (expression != NULL)
		query->targetList = list_make1(makeTargetEntry(expression->expr, 1, NULL, false));
	return max_parallel_hazard(query) == PROPARALLEL_SAFE;
}

/* If keys are linked, each member would have to read the whole source. */
static bool
options_may_divide(const ColumnMap *map)
{
	return option_linking_keys(map->def) == NULL && expression_is_safe(map->first_start) &&
		   expression_is_safe(map->own_instant);
}

/* Whether a plan only scans. It numbers the nodes anew, since all plans share one segment. */
static bool
adopt_nodes(Plan *plan, int *next_id)
{
	ListCell *cell;

	plan->plan_node_id = (*next_id)++;
	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			return true;
		case T_Result:
			return plan->lefttree == NULL || adopt_nodes(plan->lefttree, next_id);
		case T_SubqueryScan:
			return adopt_nodes(((SubqueryScan *) plan)->subplan, next_id);
		case T_Append:
			foreach(cell, ((Append *) plan)->appendplans)
			{
				if (!adopt_nodes(lfirst(cell), next_id))
					return false;
			}
			return true;
		default:
			return false;
	}
}

/* Whether a Gather node gives out just what the plan below it does. */
static bool
only_gathers(const Gather *gather)
{
	List *below = gather->plan.lefttree->targetlist;
	ListCell *cell;

	if (gather->single_copy || gather->plan.qual != NIL ||
		list_length(gather->plan.targetlist) != list_length(below))
		return false;
	foreach(cell, gather->plan.targetlist)
	{
		Expr *value = lfirst_node(TargetEntry, cell)->expr;

		if (IsA(value, Var))
			value = list_nth_node(TargetEntry, below, ((Var *) value)->varattno - 1)->expr;
		else if (!IsA(value, Const))
			return false;
		if (!equal(value, list_nth_node(TargetEntry, below, foreach_current_index(cell))->expr))
			return false;
	}
	return true;
}

/* Plans one part, and returns whether the plan can be divided. */
static bool
plan_part(Scans *scans, const Job *job, int part, int *next_id)
{
	Selection rows = plan_source_scan(job->map, job_filter(job, job->ranges), part);
	Gather *gather = (Gather *) rows.plan->planTree;

	if (!IsA(gather, Gather) || rows.plan->subplans != NIL || !only_gathers(gather) ||
		!adopt_nodes(gather->plan.lefttree, next_id))
		return false;
	rows.plan->planTree = gather->plan.lefttree;
	rows.plan->planTree->plan_rows = gather->plan.plan_rows;
	rows.plan->parallelModeNeeded = false;
	scans->workers = Max(scans->workers, gather->num_workers);
	scans->sql = lappend(scans->sql, makeString(pstrdup(rows.sql)));
	scans->plans = lappend(scans->plans, rows.plan);
	return true;
}

/* Plans the first pass over the source, or returns NULL if one process is to make it. */
Scans *
scans_plan(const Job *job)
{
	const Source *source = job->map->source;
	Scans *scans = palloc0(sizeof(Scans));
	bool divides = true;
	int next_id = 0;
	int nest;

	if (max_parallel_workers_per_gather == 0 || IsInParallelMode() || !source_may_divide(source) ||
		!options_may_divide(job->map))
		return NULL;

	/*
	 * No row passes through a Gather node. The workers do more than the scan that the planner sees,
	 * but also cost more to start than a query's, so parallel_setup_cost stays as it is.
	 */
	nest = NewGUCNestLevel();
	setting_override("parallel_tuple_cost", "0");
	for (int part = 0; part < source->nparts && divides; part++)
		divides = plan_part(scans, job, part, &next_id);
	AtEOXact_GUC(true, nest);
	return divides && target_may_divide(job->map->target) ? scans : NULL;
}

/* Calls the executor's function of one name for a node that is aware of parallel workers. */
#define FOR_PARALLEL_NODE(node, step, context)                                                     \
	switch ((node)->plan->parallel_aware ? nodeTag(node) : T_Invalid)                              \
	{                                                                                              \
		case T_SeqScanState:                                                                       \
			ExecSeqScan##step((SeqScanState *) (node), context);                                   \
			break;                                                                                 \
		case T_IndexScanState:                                                                     \
			ExecIndexScan##step((IndexScanState *) (node), context);                               \
			break;                                                                                 \
		case T_IndexOnlyScanState:                                                                 \
			ExecIndexOnlyScan##step((IndexOnlyScanState *) (node), context);                       \
			break;                                                                                 \
		case T_BitmapHeapScanState:                                                                \
			ExecBitmapHeap##step((BitmapHeapScanState *) (node), context);                         \
			break;                                                                                 \
		case T_AppendState:                                                                        \
			ExecAppend##step((AppendState *) (node), context);                                     \
			break;                                                                                 \
		default:                                                                                   \
			break;                                                                                 \
	}

static bool
estimate_node(PlanState *node, void *context)
{
	FOR_PARALLEL_NODE(node, Estimate, context);
	return planstate_tree_walker(node, estimate_node, context);
}

static bool
initialize_node(PlanState *node, void *context)
{
	FOR_PARALLEL_NODE(node, InitializeDSM, context);
	return planstate_tree_walker(node, initialize_node, context);
}

static bool
attach_node(PlanState *node, void *context)
{
	FOR_PARALLEL_NODE(node, InitializeWorker, context);
	return planstate_tree_walker(node, attach_node, context);
}

static void
walk_queries(Scans *scans, bool (*walker)(PlanState *, void *), void *context)
{
	ListCell *cell;

	foreach(cell, scans->queries)
	{
		QueryDesc *query = lfirst(cell);

		query->estate->es_query_dsa = scans->area;
		walker(query->planstate, context);
	}
}

/* The executor checks privileges here. */
static void
start_queries(Scans *scans)
{
	ListCell *plan;
	ListCell *sql;

	forboth(plan, scans->plans, sql, scans->sql)
	{
		QueryDesc *query = CreateQueryDesc(lfirst(plan), strVal(lfirst(sql)), GetActiveSnapshot(),
										   InvalidSnapshot, None_Receiver, NULL, NULL, 0);

		ExecutorStart(query, 0);
		scans->queries = lappend(scans->queries, query);
	}
}

/* The job's target, if one scan reads all of it. Otherwise NULL. */
static Relation
open_plain_target(const Job *job)
{
	Oid target = job->map->target;

	if (job->target_is_empty || get_rel_relkind(target) != RELKIND_RELATION)
		return NULL;
	return table_open(target, AccessShareLock);
}

/* Starts the leader's queries, and asks for the shared memory that the scans need. */
void
scans_estimate(Scans *scans, const Job *job, ParallelContext *context)
{
	Relation target = open_plain_target(job);

	start_queries(scans);
	walk_queries(scans, estimate_node, context);
	shm_toc_estimate_chunk(&context->estimator, dsa_minimum_size());
	shm_toc_estimate_keys(&context->estimator, 3);
	if (target == NULL)
		return;
	shm_toc_estimate_chunk(&context->estimator,
						   table_parallelscan_estimate(target, GetActiveSnapshot()));
	table_close(target, NoLock);
	scans->board_size = sieve_board_size(job->map);
	shm_toc_estimate_chunk(&context->estimator, scans->board_size);
}

/* Fills in the shared memory that scans_estimate() asked for. */
void
scans_initialize(Scans *scans, const Job *job, ParallelContext *context)
{
	Relation target = open_plain_target(job);
	void *place = shm_toc_allocate(context->toc, dsa_minimum_size());

	shm_toc_insert(context->toc, TOC_AREA, place);
	scans->area =
		dsa_create_in_place(place, dsa_minimum_size(), LWTRANCHE_PARALLEL_QUERY_DSA, context->seg);
	walk_queries(scans, initialize_node, context);
	if (target == NULL)
		return;
	place =
		shm_toc_allocate(context->toc, table_parallelscan_estimate(target, GetActiveSnapshot()));
	table_parallelscan_initialize(target, place, GetActiveSnapshot());
	shm_toc_insert(context->toc, TOC_TARGET_SCAN, place);
	table_close(target, NoLock);
	if (scans->board_size == 0)
		return;
	place = shm_toc_allocate(context->toc, scans->board_size);
	shm_toc_insert(context->toc, TOC_BOARD, sieve_board_init(job->map, place, scans->board_size));
}

/* Starts a worker's queries. */
void
scans_attach(Scans *scans, dsm_segment *segment, shm_toc *toc)
{
	scans->area = dsa_attach_in_place(shm_toc_lookup(toc, TOC_AREA, false), segment);
	start_queries(scans);
	walk_queries(scans, attach_node, &(ParallelWorkerContext){segment, toc});
}

/* Ends this process's queries. */
void
scans_end(Scans *scans)
{
	ListCell *cell;

	foreach(cell, scans->queries)
	{
		ExecutorFinish(lfirst(cell));
		ExecutorEnd(lfirst(cell));
		FreeQueryDesc(lfirst(cell));
	}
	if (scans->area != NULL)
		dsa_detach(scans->area);
}

/* A Share's read_source. */
void
scans_read_source(Share *share, Grouper *grouper, int part, const char *sql, RowCallback callback,
				  void *arg)
{
	const Member *member = (Member *) share;
	QueryDesc *query = list_nth(member->scans->queries, part);

	if (strcmp(sql, query->sourceText) != 0)
		elog(ERROR, "the first pass reads other rows than were planned for it");
	grouper_expect_source(grouper, query->plannedstmt->planTree->plan_rows / share->members);
	plain_scan_run(query, callback, arg);
}

/* A Share's scan_target. */
TableScanDesc
scans_begin_target(Share *share, Relation target)
{
	return table_beginscan_parallel(
		target, shm_toc_lookup(((Member *) share)->toc, TOC_TARGET_SCAN, false));
}
