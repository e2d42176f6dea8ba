/*
 * ranges.c
 *	  Sets of half-open ranges of time.
 *
 * Multiranges would do, but the chain rules ask these questions for every event.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "miscadmin.h"

/* A new set with no range. */
RangeSet *
ranges_empty(void)
{
	RangeSet *set = palloc0(sizeof(RangeSet));

	set->capacity = 4;
	set->ranges = palloc(set->capacity * sizeof(TimeRange));
	return set;
}

/* A new set of one range, or of none if that is empty. */
RangeSet *
ranges_of(Instant start, Instant end)
{
	RangeSet *set = ranges_empty();

	ranges_add(set, start, end);
	return set;
}

/* Adds a range, which may be empty. Adding in time order takes constant time. */
void
ranges_add(RangeSet *set, Instant start, Instant end)
{
	int after = set->count;
	int first;

	if (start >= end)
		return;
	if (set->count == set->capacity)
	{
		set->capacity *= 2;
		set->ranges = repalloc(set->ranges, set->capacity * sizeof(TimeRange));
	}

	while (after > 0 && set->ranges[after - 1].start > end)
		after--;
	for (first = after; first > 0 && set->ranges[first - 1].end >= start; first--)
	{
		start = Min(start, set->ranges[first - 1].start);
		end = Max(end, set->ranges[first - 1].end);
	}
	memmove(&set->ranges[first + 1], &set->ranges[after], (set->count - after) * sizeof(TimeRange));
	set->ranges[first] = (TimeRange){start, end};
	set->count += first + 1 - after;
}

/* The range that holds an instant, or NULL. */
const TimeRange *
ranges_find(const RangeSet *set, Instant at)
{
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (at < set->ranges[middle].start)
			high = middle;
		else if (at >= set->ranges[middle].end)
			low = middle + 1;
		else
			return &set->ranges[middle];
	}
	return NULL;
}

/* Whether all of a range is in the set. An empty one always is. */
bool
ranges_cover(const RangeSet *set, Instant start, Instant end)
{
	const TimeRange *range;

	if (start >= end)
		return true;
	range = ranges_find(set, start);
	return range != NULL && range->end >= end;
}

/* From the set's first instant to its end. An empty set gives an empty range. */
TimeRange
ranges_hull(const RangeSet *set)
{
	if (set->count == 0)
		return (TimeRange){0, 0};
	return (TimeRange){set->ranges[0].start, set->ranges[set->count - 1].end};
}

/* The parts of a range that the set leaves out. */
RangeSet *
ranges_holes(const RangeSet *set, TimeRange within)
{
	RangeSet *holes = ranges_empty();
	Instant from = within.start;

	for (int i = 0; i < set->count; i++)
	{
		ranges_add(holes, from, Min(set->ranges[i].start, within.end));
		from = Max(from, set->ranges[i].end);
	}
	ranges_add(holes, from, within.end);
	return holes;
}

/* Fills the narrowest holes until at most "limit" ranges remain. */
void
ranges_limit(RangeSet *set, int limit)
{
	for (uint64 narrow = 1; set->count > limit; narrow = narrow * 2 + 1)
	{
		int excess = set->count - limit;
		int last = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 1; i < set->count; i++)
		{
			uint64 hole = (uint64) set->ranges[i].start - (uint64) set->ranges[last].end;

			if (hole <= narrow && excess-- > 0)
				set->ranges[last].end = set->ranges[i].end;
			else
				set->ranges[++last] = set->ranges[i];
		}
		set->count = last + 1;
	}
}

/* A new set with the time of both. */
RangeSet *
ranges_union(const RangeSet *a, const RangeSet *b)
{
	RangeSet *both = ranges_empty();
	int i = 0;
	int j = 0;

	while (i < a->count || j < b->count)
	{
		bool from_a = j == b->count || (i < a->count && a->ranges[i].start < b->ranges[j].start);
		TimeRange range = from_a ? a->ranges[i++] : b->ranges[j++];

		ranges_add(both, range.start, range.end);
	}
	return both;
}

/* A new set with the time that both have. */
RangeSet *
ranges_intersect(const RangeSet *a, const RangeSet *b)
{
	RangeSet *both = ranges_empty();

	for (int i = 0, j = 0; i < a->count && j < b->count;
		 a->ranges[i].end < b->ranges[j].end ? i++ : j++)
		ranges_add(both, Max(a->ranges[i].start, b->ranges[j].start),
				   Min(a->ranges[i].end, b->ranges[j].end));
	return both;
}

/* The shortest range that holds two, of which either may be empty. */
TimeRange
range_hull(TimeRange a, TimeRange b)
{
	if (a.start >= a.end || b.start >= b.end)
		return a.start < a.end ? a : b;
	return (TimeRange){Min(a.start, b.start), Max(a.end, b.end)};
}
