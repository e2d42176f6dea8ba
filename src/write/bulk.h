/*
 * bulk.h
 *	  Writes below the executor, as COPY does.
 */
#ifndef SCD2_BULK_H
#define SCD2_BULK_H

#include "changes/changes.h"
#include "journal/journal.h"

typedef struct BulkWriter BulkWriter;

/* bulk_choice.c */
extern bool bulk_table_is_plain(Oid relid);
extern bool bulk_is_possible(const ColumnMap *map, const Journal *journal);

/* "journal" may be NULL. */
extern void bulk_write(Changes *changes, const Journal *journal, int64 *written);

/* For new rows that need no queue. */
extern BulkWriter *bulk_begin(Changes *changes, const Journal *journal);
extern void bulk_insert(BulkWriter *bulk, RowValues row);
extern void bulk_end(BulkWriter *bulk);

#endif
