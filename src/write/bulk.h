/*
 * bulk.h
 *	  Writes below the executor, as COPY does.
 */
#ifndef SCD2_BULK_H
#define SCD2_BULK_H

#include "changes/changes.h"
#include "journal/journal.h"

typedef struct BulkWriter BulkWriter;

/* What is to be written. */
typedef enum BulkScope
{
	BULK_INSERTS,
	BULK_ALL_CHANGES
} BulkScope;

/* bulk_choice.c */
extern bool bulk_table_is_plain(Oid relid, BulkScope scope);
extern bool bulk_is_possible(const ColumnMap *map, const Journal *journal, BulkScope scope);

/* parallel_safety.c */
extern bool bulk_is_parallel_safe(const ColumnMap *map);

/* "journal" may be NULL. */
extern void bulk_write(Changes *changes, const Journal *journal, int64 *written);
extern int64 bulk_write_inserts(Changes *changes, const Journal *journal);

/* For the rows of an empty target, which need no queue. */
extern BulkWriter *bulk_begin_load(Changes *changes);
extern void bulk_insert(BulkWriter *bulk, RowValues row);
extern void bulk_end(BulkWriter *bulk);

#endif
