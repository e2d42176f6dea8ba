/*
 * source_facts.h
 *	  Questions about the source as a whole, which no key_filter narrows.
 */
#ifndef SCD2_SOURCE_FACTS_H
#define SCD2_SOURCE_FACTS_H

#include "definition/column_map.h"
#include "read/dump_list.h"

/* "where" is a condition on source rows. Instants are on the map's clock unless said otherwise. */

extern bool source_has_rows(const ColumnMap *map, int part, const char *where);
extern bool source_index_has_rows(const ColumnMap *map, int part, const char *where);
extern bool source_has_rows_in(const ColumnMap *map, const RangeSet *ranges);
extern Instant source_oldest(const ColumnMap *map, int part, const char *where);
extern Instant source_newest(const ColumnMap *map, int part);
extern TimestampTz source_newest_load(const ColumnMap *map, int part, TimestampTz clock);
extern void source_find_buckets(const ColumnMap *map, int part, const char *where,
								RangeSet *buckets);
extern DumpArray dumps_combine(const ColumnMap *map, const Instant *first_dumps,
							   const DumpArray *parts);
extern DumpArray *source_find_deliveries(const ColumnMap *map, const RangeSet *ranges);
extern Instant source_latest_start(const ColumnMap *map);

#endif
