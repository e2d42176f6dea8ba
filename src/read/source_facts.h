/*
 * source_facts.h
 *	  Questions about the source as a whole, which no key_filter narrows.
 */
#ifndef SCD2_SOURCE_FACTS_H
#define SCD2_SOURCE_FACTS_H

#include "job/job.h"

/*
 * "where" is a condition on source rows. Instants are on the map's clock unless said
 * otherwise.
 */

extern bool source_has_rows(const ColumnMap *map, int part, const char *where);
extern bool source_index_has_rows(const ColumnMap *map, int part, const char *where);
extern bool source_has_rows_in(const ColumnMap *map, const RangeSet *ranges);
extern Instant source_oldest(const ColumnMap *map, int part, const char *where);
extern TimestampTz source_newest_load(const ColumnMap *map, int part, TimestampTz clock);
extern void source_find_buckets(const ColumnMap *map, int part, const char *where,
								RangeSet *buckets);
extern DumpArray dumps_combine(const Job *job, const DumpArray *parts);
extern DumpArray source_find_dumps(const Job *job, const RangeSet *ranges);
extern SourceExtent source_find_extent(const ColumnMap *map, const RangeSet *ranges);

#endif
