/*
 * bulk_table.c
 *	  One table of the bulk path: the target itself, or one of its partitions.
 *
 * The access method does storage, TOAST, WAL and statistics. Generated columns, constraints,
 * indexes and the replica identity are seen to here. Rows come and go in the target's order of
 * columns, which a partition need not share.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/detoast.h"
#include "access/table.h"
#include "base/compat.h"
#include "executor/nodeModifyTable.h"
#include "read/target_rows.h"
#include "write/bulk_table.h"

/* Opens a table and its indexes. With "may_pin" it keeps the page that it is filling pinned. */
BulkTable *
bulk_table_open(BulkShared *shared, Oid relid, bool may_pin)
{
	BulkTable *table = palloc0(sizeof(BulkTable));
	TupleDesc desc;

	table->shared = shared;
	table->relation = table_open(relid, RowExclusiveLock);
	desc = RelationGetDescr(table->relation);
	table->info = makeNode(ResultRelInfo);
	InitResultRelInfo(table->info, table->relation, 0, NULL, 0);
	ExecOpenIndices(table->info, false);
	table->attnums = compat_attrmap_by_name(desc, shared->map->desc)->attnums;
	table->old_row = table_slot_create(table->relation, &shared->estate->es_tupleTable);
	table->new_row = ExecInitExtraTupleSlot(shared->estate, desc, &TTSOpsVirtual);
	if (may_pin)
		table->insert_state = GetBulkInsertState();
	return table;
}

/* Closes a table that has no rows waiting, and keeps the locks. */
void
bulk_table_close(BulkTable *table)
{
	Assert(table->nwaiting == 0);
	if (table->insert_state != NULL)
		FreeBulkInsertState(table->insert_state);
	table_finish_bulk_insert(table->relation, 0);
	ExecCloseIndices(table->info);
	table_close(table->relation, NoLock);
}

/* Dropped columns become NULL, as in an UPDATE, so that their bytes are not kept for ever. */
static TupleTableSlot *
store_row(BulkTable *table, RowValues row)
{
	TupleTableSlot *slot = ExecClearTuple(table->new_row);

	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	for (int i = 0; i < table->shared->map->desc->natts; i++)
	{
		if (table->attnums[i] == InvalidAttrNumber)
			continue;
		slot->tts_values[table->attnums[i] - 1] = row.values[i];
		slot->tts_isnull[table->attnums[i] - 1] = row.nulls[i];
	}
	slot->tts_tableOid = RelationGetRelid(table->relation);
	return ExecStoreVirtualTuple(slot);
}

/*
 * No plan says which columns an update sets, so all generated ones are computed, as for an INSERT.
 */
static void
complete_row(BulkTable *table, TupleTableSlot *slot)
{
	const TupleConstr *constraints = slot->tts_tupleDescriptor->constr;

	if (constraints == NULL)
		return;
	if (constraints->has_generated_stored)
		ExecComputeStoredGenerated(table->info, table->shared->estate, slot, CMD_INSERT);
	ExecConstraints(table->info, slot, table->shared->estate);
}

/* Inserts the rows that wait. */
void
bulk_table_flush(BulkTable *table)
{
	BulkShared *shared = table->shared;
	TupleDesc desc = RelationGetDescr(table->relation);

	if (table->nwaiting == 0)
		return;
	for (int i = 0; i < table->nwaiting; i++)
	{
		if (shared->slots[i] == NULL)
		{
			MemoryContext previous = MemoryContextSwitchTo(shared->estate->es_query_cxt);

			shared->slots[i] = ExecInitExtraTupleSlot(shared->estate, NULL, &TTSOpsHeapTuple);
			MemoryContextSwitchTo(previous);
		}
		if (shared->slots[i]->tts_tupleDescriptor != desc)
			ExecSetSlotDescriptor(shared->slots[i], desc);
		ExecStoreHeapTuple(table->waiting[i], shared->slots[i], true);
	}
	table_multi_insert(table->relation, shared->slots, table->nwaiting,
					   shared->estate->es_output_cid, 0, table->insert_state);
	for (int i = 0; i < table->nwaiting; i++)
	{
		if (table->info->ri_NumIndices > 0)
			compat_insert_index_tuples(table->info, shared->slots[i], shared->estate, false);
		ExecClearTuple(shared->slots[i]);
	}
	if (table->late != NULL)
		table->late->rows += table->nwaiting;
	shared->waiting_bytes -= table->waiting_bytes;
	table->waiting_bytes = 0;
	table->nwaiting = 0;
}

/* Checks a new row that belongs in this table, and has it wait for a flush. */
void
bulk_table_add(BulkTable *table, RowValues row)
{
	TupleTableSlot *slot = store_row(table, row);
	TupleDesc desc = slot->tts_tupleDescriptor;
	MemoryContext previous;
	HeapTuple tuple;
	size_t size;

	complete_row(table, slot);
	previous = MemoryContextSwitchTo(table->shared->estate->es_query_cxt);
	tuple = heap_form_tuple(desc, slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(previous);

	/* Toasted values are fetched when the batch is written, so count them in full. */
	size = tuple->t_len;
	for (int i = 0; HeapTupleHasExternal(tuple) && i < desc->natts; i++)
	{
		if (!slot->tts_isnull[i] && TupleDescAttr(desc, i)->attlen == -1)
			size += toast_datum_size(slot->tts_values[i]);
	}
	table->waiting_bytes += size;
	table->shared->waiting_bytes += size;
	table->waiting[table->nwaiting++] = tuple;
	if (table->nwaiting == MAX_ROWS_AT_ONCE)
		bulk_table_flush(table);
}

/* Reads a stored row. Its values last until the next call. */
void
bulk_table_fetch(BulkTable *table, ItemPointer tid, RowValues row)
{
	TupleTableSlot *slot = table->old_row;

	if (!table_tuple_fetch_row_version(table->relation, tid, table->shared->estate->es_snapshot,
									   slot))
		refuse_changed_row(table->shared->map->target);
	slot_getallattrs(slot);
	for (int i = 0; i < table->shared->map->desc->natts; i++)
	{
		AttrNumber attnum = table->attnums[i];

		row.nulls[i] = attnum == InvalidAttrNumber || slot->tts_isnull[attnum - 1];
		row.values[i] = row.nulls[i] ? 0 : slot->tts_values[attnum - 1];
	}
}

static void
require_replica_identity(BulkTable *table, CmdType command)
{
	if (table->may_change[command == CMD_UPDATE])
		return;
	CheckCmdReplicaIdentity(table->relation, command);
	table->may_change[command == CMD_UPDATE] = true;
}

/* Replaces a stored row, or returns false if the new one belongs in another partition. */
bool
bulk_table_update(BulkTable *table, ItemPointer tid, RowValues row)
{
	EState *estate = table->shared->estate;
	TupleTableSlot *slot = store_row(table, row);

	require_replica_identity(table, CMD_UPDATE);
	if (table->relation->rd_rel->relispartition &&
		!ExecPartitionCheck(table->info, slot, estate, false))
		return false;
	complete_row(table, slot);
	if (compat_update_row(table->info, tid, slot, estate) != TM_Ok)
		refuse_changed_row(table->shared->map->target);
	return true;
}

/* Deletes a stored row. "is_moving" tells those who wait for it that it lives on elsewhere. */
void
bulk_table_delete(BulkTable *table, ItemPointer tid, bool is_moving)
{
	EState *estate = table->shared->estate;
	TM_FailureData failure;

	if (!is_moving)
		require_replica_identity(table, CMD_DELETE);
	if (table_tuple_delete(table->relation, tid, estate->es_output_cid, estate->es_snapshot,
						   InvalidSnapshot, true, &failure, is_moving) != TM_Ok)
		refuse_changed_row(table->shared->map->target);
}
