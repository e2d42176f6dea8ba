/*
 * source_filter.h
 *	  Conditions that pick rows of the source.
 */
#ifndef SCD2_SOURCE_FILTER_H
#define SCD2_SOURCE_FILTER_H

#include "job/job.h"

/* More than any offset of a time zone, plus a day for the cast to date. */
#define CAST_SLACK (3 * USECS_PER_DAY)

extern char *time_condition(const ColumnMap *map, const RangeSet *ranges);
extern char *source_condition(const Job *job, const RangeSet *ranges);
extern char *comparison_sql(const ColumnMap *map, const Expression *value, const char *comparison,
							TimestampTz bound);
extern char *loaded_condition(const ColumnMap *map, const char *comparison, TimestampTz bound);

#endif
