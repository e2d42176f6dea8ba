/*
 * changes.h
 *	  The changes that wait to be written, in one queue for each kind.
 */
#ifndef SCD2_CHANGES_H
#define SCD2_CHANGES_H

#include "chain/chain.h"
#include "utils/tuplestore.h"

/* A row in the target's order of columns. */
typedef struct RowValues
{
	Datum *values;
	bool *nulls;
} RowValues;

/* Where a stored row lies. */
typedef struct Place
{
	Oid table; /* the target, or one of its partitions or children */
	ItemPointerData tid;
} Place;

typedef struct Changes
{
	const ColumnMap *map;
	MemoryContext context;
	List *columns[NCHANGE_KINDS]; /* the attnums that each kind sets */

	/* A change is a row of the target, followed by the place of the stored row. */
	Tuplestorestate *queues[NCHANGE_KINDS]; /* NULL if there is none of that kind */
	TupleTableSlot *slot;
	Instant earliest_end; /* among the stored rows that change; prunes partitions */
} Changes;

extern Changes *changes_create(const ColumnMap *map);
extern void changes_put(Changes *changes, ChangeKind kind, RowValues row, const Place *place);
extern void changes_rewind(Changes *changes, ChangeKind kind);
extern bool changes_next(Changes *changes, ChangeKind kind, RowValues *row, Place *place);
extern void changes_discard(Changes *changes, ChangeKind kind);
extern void changes_apply(const Changes *changes, ChangeKind kind, RowValues change, RowValues row);
extern const char *change_verb(ChangeKind kind);

extern RowValues row_values_create(const ColumnMap *map);
extern char *version_text(const ColumnMap *map, RowValues row);

#endif
