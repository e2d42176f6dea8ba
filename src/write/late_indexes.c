/*
 * late_indexes.c
 *	  Fills an empty target's indexes after its first load.
 *
 * The load needs no further lock for that. Nobody else sees its rows yet, and if another writer
 * takes one of their keys meanwhile, the load fails when it gets to the index.
 *
 * Building an index anew is several times as fast as adding each row, but keeps readers out until
 * the transaction ends. So it is done only for many rows, and only if no one is using the target.
 * Otherwise the rows are added one by one after all.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/progress.h"
#include "base/routine.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/late_indexes.h"

/* With fewer rows in a table, a build saves too little to make anyone wait. */
#define MIN_ROWS_TO_BUILD 10000

/*
 * Whether a target has no pages at all. After a DELETE it has, and readers may still want their
 * rows. A serializable run must meet the predicate locks on the indexes, which a build would not.
 */
bool
late_indexes_are_possible(Oid target)
{
	bool possible = !IsolationIsSerializable();
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, RowExclusiveLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		possible = possible && (!RELKIND_HAS_STORAGE(table->rd_rel->relkind) ||
								RelationGetNumberOfBlocks(table) == 0);
		table_close(table, NoLock);
	}
	return possible;
}

static bool
is_added_function(Oid function, void *unused)
{
	return function >= FirstNormalObjectId;
}

static bool
calls_added_function(Node *node, void *unused)
{
	return node != NULL && (check_functions_in_node(node, is_added_function, NULL) ||
							expression_tree_walker(node, calls_added_function, NULL));
}

/*
 * A build would make an invalid index valid, gains nothing for an exclusion constraint, and calls
 * a user's functions under another search_path.
 */
static bool
can_wait(Relation index, const IndexInfo *info)
{
	return index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
		   index->rd_index->indimmediate && info->ii_ExclusionOps == NULL &&
		   !calls_added_function((Node *) info->ii_Expressions, NULL) &&
		   !calls_added_function((Node *) info->ii_Predicate, NULL);
}

/* Has the executor pass over those of a table's open indexes that can wait. NULL if none can. */
LateIndexes *
late_indexes_postpone(ResultRelInfo *info)
{
	LateIndexes *late = palloc0(sizeof(LateIndexes));

	late->table = RelationGetRelid(info->ri_RelationDesc);
	for (int i = 0; i < info->ri_NumIndices; i++)
	{
		if (!can_wait(info->ri_IndexRelationDescs[i], info->ri_IndexRelationInfo[i]))
			continue;
		info->ri_IndexRelationInfo[i]->ii_ReadyForInserts = false;
		late->indexes =
			lappend_oid(late->indexes, RelationGetRelid(info->ri_IndexRelationDescs[i]));
	}
	return late->indexes != NIL ? late : NULL;
}

/* Adds the rows that a command of this transaction has inserted. Any others have their entries. */
static void
add_rows(const LateIndexes *late, CommandId command)
{
	EState *estate = CreateExecutorState();
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);
	Relation table = table_open(late->table, NoLock);
	TupleTableSlot *slot = table_slot_create(table, &estate->es_tupleTable);
	TableScanDesc scan = table_beginscan_strat(table, SnapshotAny, 0, NULL, true, false);
	ResultRelInfo *info = makeNode(ResultRelInfo);
	int64 count = 0;

	InitResultRelInfo(info, table, 0, NULL, 0);
	ExecOpenIndices(info, false);
	for (int i = 0; i < info->ri_NumIndices; i++)
		info->ri_IndexRelationInfo[i]->ii_ReadyForInserts =
			list_member_oid(late->indexes, RelationGetRelid(info->ri_IndexRelationDescs[i]));

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		HeapTupleHeader row = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;

		CHECK_FOR_INTERRUPTS();
		if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row)) ||
			HeapTupleHeaderGetCmin(row) != command)
			continue;
		MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
		compat_insert_index_tuples(info, slot, estate, false);
		MemoryContextSwitchTo(estate->es_query_cxt);
		ResetPerTupleExprContext(estate);
		progress_count(++count);
	}
	table_endscan(scan);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseIndices(info);
	table_close(table, NoLock);
	MemoryContextSwitchTo(previous);
	FreeExecutorState(estate);
}

/* A cursor of this session, or the query that called the run, may have an index open. */
static bool
is_worth_building(const LateIndexes *late)
{
	bool is_worth = late->rows >= MIN_ROWS_TO_BUILD;
	ListCell *cell;

	foreach(cell, late->indexes)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		is_worth &= index->rd_refcnt == 1;
		index_close(index, NoLock);
	}
	return is_worth;
}

static void
unlock_first(List *tables, int count)
{
	for (int i = 0; i < count; i++)
		UnlockRelationOid(list_nth_oid(tables, i), AccessExclusiveLock);
}

/* Locks all of some tables or none, and does not wait. */
static bool
try_to_lock(List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessExclusiveLock))
		{
			unlock_first(tables, foreach_current_index(cell));
			return false;
		}
	}
	return true;
}

/*
 * A reader must not come to wait while it holds a lock that this transaction may need next. So the
 * tables are locked, though their indexes would do, and before them the views that a first run
 * makes again. Those can only be waited for, hence the first try.
 */
static bool
keep_readers_out(Oid target, List *large)
{
	List *tables = list_make1_oid(target);
	ListCell *cell;

	foreach(cell, large)
		tables = lappend_oid(tables, ((LateIndexes *) lfirst(cell))->table);
	if (!try_to_lock(tables))
		return false;
	unlock_first(tables, list_length(tables));
	(void) routine_call("lock_views", typed_relation(target));
	return try_to_lock(tables);
}

static void
show_target(void *name)
{
	errcontext("while indexing the first load of target \"%s\"", (char *) name);
}

static void
build_indexes(Oid target, const LateIndexes *late)
{
	ErrorContextCallback callback = {error_context_stack, show_target, get_rel_name(target)};
	ListCell *cell;

	error_context_stack = &callback;
	foreach(cell, late->indexes)
	{
		compat_reindex(lfirst_oid(cell), get_rel_persistence(late->table));
		CommandCounterIncrement();
	}
	error_context_stack = callback.previous;
}

/* Makes up for a list of LateIndexes, once the command that loaded the tables has closed them. */
void
late_indexes_fill(Oid target, List *tables, CommandId command)
{
	List *large = NIL;
	bool builds;
	ListCell *cell;

	if (tables == NIL)
		return;
	progress_phase("building index");
	foreach(cell, tables)
	{
		if (is_worth_building(lfirst(cell)))
			large = lappend(large, lfirst(cell));
		else
			add_rows(lfirst(cell), command);
	}
	builds = large != NIL && keep_readers_out(target, large);
	foreach(cell, large)
	{
		if (builds)
			build_indexes(target, lfirst(cell));
		else
			add_rows(lfirst(cell), command);
	}
}
