/*
 * bulk_table.h
 *	  One table of the bulk path: the target itself, or one of its partitions.
 */
#ifndef SCD2_BULK_TABLE_H
#define SCD2_BULK_TABLE_H

#include "access/heapam.h"
#include "changes/changes.h"
#include "nodes/execnodes.h"
#include "write/late_indexes.h"

#define MAX_ROWS_AT_ONCE 256

/* What the tables of one target have in common. */
typedef struct BulkShared
{
	const ColumnMap *map;
	EState *estate;
	size_t waiting_bytes;					 /* of the rows that wait, in all tables */
	TupleTableSlot *slots[MAX_ROWS_AT_ONCE]; /* for the table that is being flushed */
} BulkShared;

typedef struct BulkTable
{
	BulkShared *shared;
	Relation relation;
	ResultRelInfo *info;
	AttrNumber *attnums; /* its own for each of the target's; 0 for a dropped one */
	LateIndexes *late;	 /* or NULL */
	TupleTableSlot *old_row;
	TupleTableSlot *new_row;
	bool may_change[2]; /* whether its replica identity is known to allow a DELETE, an UPDATE */

	BulkInsertState insert_state; /* or NULL */
	HeapTuple waiting[MAX_ROWS_AT_ONCE];
	int nwaiting;
	size_t waiting_bytes;
} BulkTable;

/* All but the first and the last leak, and belong in the executor's context for one row. */
extern BulkTable *bulk_table_open(BulkShared *shared, Oid relid, bool may_pin);
extern void bulk_table_add(BulkTable *table, RowValues row);
extern void bulk_table_flush(BulkTable *table);
extern void bulk_table_fetch(BulkTable *table, ItemPointer tid, RowValues row);
extern bool bulk_table_update(BulkTable *table, ItemPointer tid, RowValues row);
extern void bulk_table_delete(BulkTable *table, ItemPointer tid, bool is_moving);
extern void bulk_table_close(BulkTable *table);

#endif
