/*
 * bulk.h
 *	  Writes through the table's access method, as COPY does.
 */
#ifndef SCD2_BULK_H
#define SCD2_BULK_H

#include "write/changes.h"

typedef struct BulkWriter BulkWriter;

extern bool bulk_is_possible(const ColumnMap *map);
extern BulkWriter *bulk_begin(const ColumnMap *map);
extern void bulk_insert(BulkWriter *bulk, const Datum *values, const bool *nulls);
extern int64 bulk_write(BulkWriter *bulk, Changes *changes, ChangeKind kind);
extern void bulk_end(BulkWriter *bulk);

#endif
