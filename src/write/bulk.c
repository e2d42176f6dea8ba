/*
 * bulk.c
 *	  Writes to a plain table through its access method, as COPY does.
 *
 * The access method does storage, TOAST, WAL and statistics. Constraints, indexes and the replica
 * identity are seen to here. A target that needs anything more is written by statements.c.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/progress.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/bulk.h"
#include "write/row_builder.h"

#define MAX_BATCH_ROWS 1000
#define MAX_BATCH_BYTES (256 * 1024)

struct BulkWriter
{
	const ColumnMap *map;
	EState *estate;
	ResultRelInfo *info;
	Relation table;
	BulkInsertState state;
	TupleTableSlot *batch[MAX_BATCH_ROWS];
	int batch_rows;
	size_t batch_bytes;
	int64 written;
};

/* Whether the engine supplies all that an INSERT would, defaults and domain checks included. */
static bool
columns_are_plain(const ColumnMap *map)
{
	List *written = written_columns(map, CHANGE_INSERT);

	for (int i = 0; i < map->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->desc, i);
		bool is_written = list_member_int(written, column->attnum);

		if (column->attisdropped)
			continue;
		if (column->attgenerated || column->attidentity ||
			(!is_written && (column->atthasdef || get_typdefault(column->atttypid) != NULL)))
			return false;
		if ((!is_written || is_meta_column(map->def, NameStr(column->attname))) &&
			get_typtype(column->atttypid) == TYPTYPE_DOMAIN)
			return false;
	}
	return true;
}

/* Whether this path can do to a target all that SQL would. */
bool
bulk_is_possible(const ColumnMap *map)
{
	const AclMode needed = ACL_INSERT | ACL_UPDATE | ACL_DELETE;
	Relation table = table_open(map->target, RowExclusiveLock);
	bool possible = table->rd_rel->relkind == RELKIND_RELATION && !table->rd_rel->relispartition &&
					!table->rd_rel->relhassubclass && table->trigdesc == NULL &&
					table->rd_rules == NULL;

	table_close(table, NoLock);
	return possible && columns_are_plain(map) &&
		   pg_class_aclmask(map->target, GetUserId(), needed, ACLMASK_ALL) == needed;
}

/* Opens the target and its indexes for writing. */
BulkWriter *
bulk_begin(const ColumnMap *map)
{
	BulkWriter *bulk = palloc0(sizeof(BulkWriter));

	bulk->map = map;
	bulk->table = table_open(map->target, RowExclusiveLock);
	bulk->estate = CreateExecutorState();
	bulk->estate->es_output_cid = GetCurrentCommandId(true);
	bulk->estate->es_snapshot = GetActiveSnapshot();
	bulk->info = makeNode(ResultRelInfo);
	InitResultRelInfo(bulk->info, bulk->table, 0, NULL, 0);
	ExecOpenIndices(bulk->info, false);
	bulk->state = GetBulkInsertState();
	return bulk;
}

static TupleTableSlot *
make_slot(BulkWriter *bulk)
{
	MemoryContext previous = MemoryContextSwitchTo(bulk->estate->es_query_cxt);
	TupleTableSlot *slot = table_slot_create(bulk->table, &bulk->estate->es_tupleTable);

	MemoryContextSwitchTo(previous);
	return slot;
}

/* The access method leaks, so all writing goes on in the executor's context for one row. */
static MemoryContext
enter_row_context(BulkWriter *bulk)
{
	ResetPerTupleExprContext(bulk->estate);
	return MemoryContextSwitchTo(GetPerTupleMemoryContext(bulk->estate));
}

static void
check_row(BulkWriter *bulk, TupleTableSlot *slot)
{
	slot->tts_tableOid = RelationGetRelid(bulk->table);
	if (RelationGetDescr(bulk->table)->constr != NULL)
		ExecConstraints(bulk->info, slot, bulk->estate);
}

static void
flush_batch(BulkWriter *bulk)
{
	MemoryContext previous = enter_row_context(bulk);

	for (int i = 0; i < bulk->batch_rows; i++)
		check_row(bulk, bulk->batch[i]);
	table_multi_insert(bulk->table, bulk->batch, bulk->batch_rows, bulk->estate->es_output_cid, 0,
					   bulk->state);
	for (int i = 0; i < bulk->batch_rows; i++)
	{
		if (bulk->info->ri_NumIndices > 0)
			compat_insert_index_tuples(bulk->info, bulk->batch[i], bulk->estate, false);
		ExecClearTuple(bulk->batch[i]);
	}
	bulk->batch_rows = 0;
	bulk->batch_bytes = 0;
	MemoryContextSwitchTo(previous);
}

/* Adds a row, in the target's order of columns, to the batch that is to be inserted. */
void
bulk_insert(BulkWriter *bulk, const Datum *values, const bool *nulls)
{
	TupleDesc desc = bulk->map->desc;
	TupleTableSlot *slot = bulk->batch[bulk->batch_rows];
	HeapTuple tuple;
	bool is_copy;

	if (slot == NULL)
		slot = bulk->batch[bulk->batch_rows] = make_slot(bulk);
	memcpy(slot->tts_values, values, desc->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, desc->natts * sizeof(bool));
	tuple = ExecFetchSlotHeapTuple(ExecStoreVirtualTuple(slot), true, &is_copy);

	/* Toasted values are fetched when the batch is written, so count them in full. */
	bulk->batch_bytes += tuple->t_len;
	for (int i = 0; i < desc->natts && HeapTupleHasExternal(tuple); i++)
	{
		if (!nulls[i] && TupleDescAttr(desc, i)->attlen == -1)
			bulk->batch_bytes += toast_datum_size(values[i]);
	}
	if (is_copy)
		heap_freetuple(tuple);

	if (++bulk->batch_rows == MAX_BATCH_ROWS || bulk->batch_bytes >= MAX_BATCH_BYTES)
		flush_batch(bulk);
}

static TM_Result
update_row(BulkWriter *bulk, ItemPointer tid, TupleTableSlot *change, List *columns,
		   TupleTableSlot *old, TupleTableSlot *slot)
{
	int natts = bulk->map->desc->natts;
	ListCell *cell;

	ExecClearTuple(slot);
	if (!table_tuple_fetch_row_version(bulk->table, tid, bulk->estate->es_snapshot, old))
		return TM_Deleted;
	slot_getallattrs(old);
	memcpy(slot->tts_values, old->tts_values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, old->tts_isnull, natts * sizeof(bool));
	foreach(cell, columns)
	{
		slot->tts_values[lfirst_int(cell) - 1] = change->tts_values[lfirst_int(cell) - 1];
		slot->tts_isnull[lfirst_int(cell) - 1] = change->tts_isnull[lfirst_int(cell) - 1];
	}
	check_row(bulk, ExecStoreVirtualTuple(slot));
	return compat_update_row(bulk->info, tid, slot, bulk->estate);
}

/* Makes the changes of one kind, and returns their number. */
int64
bulk_write(BulkWriter *bulk, Changes *changes, ChangeKind kind)
{
	List *columns = written_columns(bulk->map, kind);
	TupleTableSlot *old = make_slot(bulk);
	TupleTableSlot *slot = make_slot(bulk);
	ItemPointerData tid;
	Oid table;

	if (kind != CHANGE_INSERT)
		CheckCmdReplicaIdentity(bulk->table, kind == CHANGE_DELETE ? CMD_DELETE : CMD_UPDATE);

	while (changes_next(changes, kind, &table, &tid))
	{
		MemoryContext previous;
		TM_FailureData failure;
		TM_Result result;

		progress_count(++bulk->written);
		if (kind == CHANGE_INSERT)
		{
			bulk_insert(bulk, changes->slot->tts_values, changes->slot->tts_isnull);
			continue;
		}

		previous = enter_row_context(bulk);
		if (kind == CHANGE_DELETE)
			result = table_tuple_delete(bulk->table, &tid, bulk->estate->es_output_cid,
										bulk->estate->es_snapshot, InvalidSnapshot, true, &failure,
										false);
		else
			result = update_row(bulk, &tid, changes->slot, columns, old, slot);
		if (result != TM_Ok)
			refuse_changed_row(bulk->map->target);
		MemoryContextSwitchTo(previous);
	}
	ExecClearTuple(slot);
	ExecClearTuple(old);
	return tuplestore_tuple_count(changes->queues[kind]);
}

/* Writes the last batch, and closes the target. */
void
bulk_end(BulkWriter *bulk)
{
	if (bulk->batch_rows > 0)
		flush_batch(bulk);
	FreeBulkInsertState(bulk->state);
	table_finish_bulk_insert(bulk->table, 0);
	ExecCloseIndices(bulk->info);
	ExecResetTupleTable(bulk->estate->es_tupleTable, false);
	FreeExecutorState(bulk->estate);
	table_close(bulk->table, NoLock);
}
