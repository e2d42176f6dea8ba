/*
 * source_filter.h
 *	  Conditions that pick rows of the source.
 */
#ifndef SCD2_SOURCE_FILTER_H
#define SCD2_SOURCE_FILTER_H

#include "definition/column_map.h"

/* More than any offset of a time zone, plus a day for the cast to date. */
#define CAST_SLACK (3 * USECS_PER_DAY)

/* What becomes of source rows whose updated_at is NULL, and which no range can see. */
typedef enum NullTimes
{
	NULL_TIMES_UNSEEN,
	NULL_TIMES_COUNTED,
	NULL_TIMES_REFUSED
} NullTimes;

/* Which rows of the source to read. */
typedef struct SourceFilter
{
	const RangeSet *ranges;
	const char *key_filter; /* vetted SQL, or NULL */
	NullTimes null_times;
	bool sums_up; /* select all that digests need, too */
} SourceFilter;

extern char *time_condition(const ColumnMap *map, const RangeSet *ranges);
extern char *source_condition(const ColumnMap *map, SourceFilter filter);
extern char *comparison_sql(const ColumnMap *map, const Expression *value, const char *comparison,
							TimestampTz bound);
extern char *loaded_condition(const ColumnMap *map, const char *comparison, TimestampTz bound);

#endif
