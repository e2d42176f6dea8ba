/*
 * marks.c
 *	  Which rows of each source are new to a catch-up, and when a mark may move.
 */
#include "postgres.h"

#include "engine/scan.h"
#include "engine/survey.h"
#include "run/run.h"
#include "utils/fmgrprotos.h"

/* Beyond this, a catch-up also reads the narrowest stretches between new rows. */
#define MAX_CATCH_UP_RANGES 64

/* From where on rows are new. This needs the definition's time zone in force. */
static TimestampTz
mark_reach(const Definition *def, TimestampTz mark)
{
	return DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_mi_interval, TimestampTzGetDatum(mark), IntervalPGetDatum(def->lookback)));
}

static Mark *
part_mark(const Run *run, int part)
{
	return state_mark(&run->target.entry->state, run->source->parts[part].label);
}

/*
 * The condition for the rows in some ranges that are new by a mark, those without a time
 * included.
 */
static char *
new_rows_sql(const Layout *layout, TimestampTz mark, const RangeSet *ranges)
{
	char *sql = psprintf("(%s OR %s IS NULL)", time_condition(layout, ranges),
						 layout->source->updated_at->sql);

	if (mark == INSTANT_MIN)
		return sql;
	return psprintf("%s AND %s", sql,
					loaded_condition(layout, ">=", mark_reach(layout->def, mark)));
}

/* The ranges of a catch-up. */
RangeSet *
marks_new_buckets(Run *run)
{
	const Layout *layout = run->job.layout;
	const Source *source = run->source;
	Calendar *calendar = layout->calendar;
	RangeSet *all = ranges_of(run->begin, INSTANT_MAX);
	RangeSet *buckets = ranges_empty();
	bool any_mark = false;

	for (int part = 0; part < source->nparts; part++)
		any_mark |= part_mark(run, part)->at != INSTANT_MIN;
	run->job.sees_nulls = !any_mark;
	if (!any_mark)
		return all;

	if (source->nparts == 1 && source->loaded_at == NULL)
	{
		Instant from = mark_reach(layout->def, part_mark(run, 0)->at);

		if (calendar->type != TIMESTAMPTZOID)
			from = zone_earliest_local(calendar->zone, from);
		return ranges_of(Max(run->begin, bucket_of(calendar, from).start), INSTANT_MAX);
	}

	for (int part = 0; part < source->nparts; part++)
		survey_buckets(layout, part, new_rows_sql(layout, part_mark(run, part)->at, all), buckets);
	run->job.sees_nulls = ranges_find(buckets, INSTANT_MIN) != NULL;
	ranges_limit(buckets, MAX_CATCH_UP_RANGES);
	return buckets;
}

/* Whether moving a mark would pass rows that are new by it, and lie in time that was not read. */
bool
marks_would_skip_rows(const Run *run, int part, TimestampTz from, TimestampTz to,
					  const RangeSet *unread)
{
	const Layout *layout = run->job.layout;

	return survey_exists(layout, part,
						 psprintf("%s AND (%s) IS NOT FALSE", new_rows_sql(layout, from, unread),
								  loaded_condition(layout, "<=", to)));
}

/* For a run without key_filter, before its coverage is added. */
void
marks_advance(Run *run)
{
	const Job *job = &run->job;
	TimeRange range = ranges_hull(job->ranges);
	/* Without loaded_at, rows after the range are after any new mark too. */
	TimeRange relevant = {run->begin, run->source->loaded_at ? INSTANT_MAX : range.start};
	RangeSet *unread = ranges_holes(job->ranges, relevant);
	bool is_first = run->target.entry->state.covered->count == 0;

	for (int part = 0; part < run->source->nparts; part++)
	{
		Mark *mark = part_mark(run, part);
		TimestampTz newest = run->outcome.loaded[part];

		if (run->is_catch_up || job->full_refresh)
		{
			mark->at = job->full_refresh ? newest : Max(mark->at, newest);
			continue;
		}
		if (newest > mark->at && !marks_would_skip_rows(run, part, mark->at, newest, unread))
			mark->at = newest;
		if (is_first)
			mark->at_first_run = survey_newest_load(job->layout, part, job->clock);
	}
}
