/*
 * changes.h
 *	  The changes that wait to be written, in one queue for each kind.
 */
#ifndef SCD2_CHANGES_H
#define SCD2_CHANGES_H

#include "chain/chain.h"
#include "utils/tuplestore.h"

typedef struct Changes
{
	const ColumnMap *map;
	MemoryContext context;

	/* A change is a row of the target, followed by the place of the stored row. */
	Tuplestorestate *queues[NCHANGE_KINDS]; /* NULL if there is none of that kind */
	TupleTableSlot *slot;
	Instant earliest_end; /* among the stored rows that change; prunes partitions */
} Changes;

extern const char *const change_names[];

extern Changes *changes_create(const ColumnMap *map);
extern void changes_put(Changes *changes, ChangeKind kind, const Datum *values, const bool *nulls,
						const Row *stored);
extern bool changes_next(Changes *changes, ChangeKind kind, Oid *table, ItemPointer tid);
extern void changes_discard(Changes *changes, ChangeKind kind);

#endif
