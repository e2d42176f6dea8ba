/*
 * writer.h
 *	  Collects a run's changes, and makes them in an order in which versions never overlap.
 */
#ifndef SCD2_WRITER_H
#define SCD2_WRITER_H

#include "utils/tuplestore.h"
#include "write/row_builder.h"

typedef struct WriteCounts
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} WriteCounts;

/* A table in which to note the rows before and after each change. */
typedef struct Journal
{
	Oid relid;
	int64 run_id;
} Journal;

typedef struct Writer
{
	const ColumnMap *map;
	const Journal *journal; /* or NULL */
	MemoryContext context;
	RowBuilder *builder;
	WriteCounts counts;

	/* A change is a row of the target, followed by the place of the stored row. */
	Tuplestorestate *changes[NCHANGE_KINDS];
	TupleTableSlot *change;
	Instant earliest_end; /* among the stored rows that change; prunes partitions */

	bool is_plain;			 /* whether the bulk path can do all that SQL would */
	struct BulkWriter *bulk; /* set early if there is nothing to wait for */
} Writer;

/* These need a snapshot that the caller has pushed as a copy. */
extern Writer *writer_begin(const ColumnMap *map, const Journal *journal, bool target_is_empty);
extern void writer_put(Writer *writer, ChangeKind kind, const Row *stored);
extern void writer_put_chain(void *writer, const Chain *chain);
extern WriteCounts writer_finish(Writer *writer);

/* For the two paths. */

extern bool next_change(Writer *writer, ChangeKind kind, Oid *table, ItemPointer tid);
extern const char *const change_names[];

/* bulk.c */
extern bool bulk_is_possible(const ColumnMap *map);
extern struct BulkWriter *bulk_begin(const ColumnMap *map);
extern void bulk_insert(struct BulkWriter *bulk, const Datum *values, const bool *nulls);
extern int64 bulk_write(Writer *writer, ChangeKind kind);
extern void bulk_end(struct BulkWriter *bulk);

/* statements.c */
extern void statements_lock_rows(Writer *writer);
extern int64 statements_write(Writer *writer, ChangeKind kind);

#endif
