/*
 * writer.h
 *	  Collects a run's changes, and makes them in an order in which versions never overlap.
 */
#ifndef SCD2_WRITER_H
#define SCD2_WRITER_H

#include "changes/changes.h"
#include "changes/row_builder.h"
#include "journal/journal.h"

typedef struct WriteCounts
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} WriteCounts;

typedef struct Writer
{
	const ColumnMap *map;
	RowBuilder *builder;
	Changes *changes;
	const Journal *journal; /* or NULL */

	bool was_empty;
	bool is_plain;		  /* no trigger or default can tell in which order the keys come */
	bool is_bulk;		  /* the bulk path can do all that SQL would */
	bool inserts_in_bulk; /* it can for new rows, at least */

	/* Set if the target was empty, so that new rows have nothing to wait for. */
	struct BulkWriter *stream;
	int64 streamed;
	bool is_parallel_safe; /* they can be written while workers are running */
} Writer;

/* These need a snapshot that the caller has pushed as a copy. */
extern Writer *writer_begin(const ColumnMap *map, const Journal *journal, bool target_is_empty);
extern void writer_put(Writer *writer, ChangeKind kind, const Row *stored);
extern void writer_put_chain(void *writer, const Chain *chain);
extern WriteCounts writer_finish(Writer *writer);

#endif
