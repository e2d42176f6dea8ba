/*
 * coverage.c
 *	  The time that has been merged for all keys.
 *
 * Coverage stops at the source's newest row, since more rows may yet come for the rest of a range.
 * That rest is remembered, and counts once later rows show that none did. Otherwise every daily
 * run would leave a hole between its last row and midnight.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "read/source_facts.h"
#include "read/source_filter.h"
#include "state/marks.h"

/* Older ranges ahead of the source are forgotten, and show as missing. */
#define MAX_RANGES_AHEAD 32

/* Converts ranges from a calendar's clock. */
RangeSet *
ranges_in_utc(const Calendar *calendar, const RangeSet *ranges)
{
	RangeSet *utc = ranges_empty();

	for (int i = 0; i < ranges->count; i++)
		ranges_add(utc, calendar_to_utc(calendar, ranges->ranges[i].start),
				   calendar_to_utc(calendar, ranges->ranges[i].end));
	return utc;
}

static RangeSet *
local_range(const ColumnMap *map, TimestampTz start, TimestampTz end)
{
	return ranges_of(calendar_from_utc(map->calendar, start),
					 calendar_from_utc(map->calendar, end));
}

/* The source's oldest row in a range, or INSTANT_MAX. All in UTC. */
static TimestampTz
oldest_row(const ColumnMap *map, TimestampTz start, TimestampTz end)
{
	RangeSet *range = local_range(map, start, end);
	Instant oldest = INSTANT_MAX;

	for (int part = 0; part < map->source->nparts && range->count > 0; part++)
	{
		Instant found = source_oldest(map, part, time_condition(map, range));

		oldest = Min(oldest, found);
	}
	return calendar_to_utc(map->calendar, oldest);
}

/*
 * Covers what was merged ahead of the source, as far as the source has moved on and left
 * it empty.
 */
static void
settle_ranges_ahead(const ColumnMap *map, State *state, TimestampTz limit)
{
	const RangeSet *ahead = state->ahead;

	state->ahead = ranges_empty();
	for (int i = Max(ahead->count - MAX_RANGES_AHEAD, 0); i < ahead->count; i++)
	{
		TimeRange range = ahead->ranges[i];
		RangeSet *holes =
			ranges_holes(state->covered, (TimeRange){range.start, Min(range.end, limit)});

		for (const TimeRange *hole = holes->ranges; hole < holes->ranges + holes->count; hole++)
		{
			TimestampTz first_unread = oldest_row(map, hole->start, hole->end);

			ranges_add(state->covered, hole->start, Min(hole->end, first_unread));
		}
		ranges_add(state->ahead, Max(range.start, limit), range.end);
	}
}

/* For a run without key_filter. */
void
coverage_advance(State *state, const Job *job, const Outcome *outcome, bool is_catch_up)
{
	const Calendar *calendar = job->map->calendar;
	RangeSet *merged = ranges_in_utc(calendar, job->ranges);
	TimestampTz end = ranges_hull(merged).end;
	TimestampTz limit = instant_add(calendar_to_utc(calendar, outcome->seen.newest_past), 1);

	/* The source is known to have a row just before the limit, or later. */
	if (state->covered->count > 0)
		limit = Max(limit, ranges_hull(state->covered).end);
	if (!is_catch_up && limit < end &&
		source_has_rows_in(job->map, local_range(job->map, end, job->clock)))
		limit = end;

	/* A catch-up reads all that is new, so the time between its ranges has nothing to merge. */
	if (is_catch_up)
	{
		if (state->caught_up != INSTANT_MIN || job->map->def->lookback == NULL)
			ranges_add(merged, Max(state->caught_up, calendar_to_utc(calendar, job->begin)), limit);
		else if (merged->count > 0)
			ranges_add(merged, merged->ranges[0].start, limit);
		state->caught_up = limit;
	}

	for (const TimeRange *range = merged->ranges; range < merged->ranges + merged->count; range++)
	{
		ranges_add(state->covered, range->start, Min(range->end, limit));
		ranges_add(state->ahead, Max(range->start, limit), range->end);
	}
	settle_ranges_ahead(job->map, state, limit);
}
