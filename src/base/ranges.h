/*
 * ranges.h
 *	  Half-open ranges of time, and sets of them.
 */
#ifndef SCD2_RANGES_H
#define SCD2_RANGES_H

#include "datatype/timestamp.h"

/* Microseconds since 2000, in UTC or on a local clock: a Calendar says which. */
typedef int64 Instant;

#define INSTANT_MIN DT_NOBEGIN
#define INSTANT_MAX DT_NOEND

typedef struct TimeRange
{
	Instant start;
	Instant end;
} TimeRange;

/* Sorted ranges that neither overlap nor touch. */
typedef struct RangeSet
{
	int count;
	int capacity;
	TimeRange *ranges;
} RangeSet;

extern RangeSet *ranges_empty(void);
extern RangeSet *ranges_of(Instant start, Instant end);
extern void ranges_add(RangeSet *set, Instant start, Instant end);
extern const TimeRange *ranges_find(const RangeSet *set, Instant at);
extern bool ranges_cover(const RangeSet *set, Instant start, Instant end);
extern TimeRange ranges_hull(const RangeSet *set);
extern RangeSet *ranges_holes(const RangeSet *set, TimeRange within);
extern void ranges_limit(RangeSet *set, int limit);
extern RangeSet *ranges_union(const RangeSet *a, const RangeSet *b);
extern RangeSet *ranges_intersect(const RangeSet *a, const RangeSet *b);
extern TimeRange range_hull(TimeRange a, TimeRange b);

#endif
