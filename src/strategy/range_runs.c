/*
 * range_runs.c
 *	  Runs on ranges of a source that keeps its past. They leave marks and coverage.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "read/source_facts.h"
#include "state/marks.h"
#include "strategy/run_methods.h"

static void
plan(Job *job, const Request *request, State *state, const Job *audited)
{
	bool has_bounds = request->range_start != NULL || request->range_end != NULL;

	refuse_as_of(job->map->def, request,
				 "Its events have their own times. Use range_end to stop at an instant.");
	if (request->full_refresh && has_bounds)
		refuse_argument("full_refresh takes no range", "To refresh a range, pass prune => true.");

	job->merged_until = state->merged_until;
	if (request->range != NULL)
		job->ranges = ranges_of(request->range->start, request->range->end);
	else if (has_bounds)
	{
		TimeRange range = plan_bounds(job->map->calendar, request->range_start, request->range_end);

		job->ranges = ranges_of(range.start, range.end);
	}
	else if (request->full_refresh)
	{
		job->ranges = ranges_of(job->begin, INSTANT_MAX);
		job->null_times = NULL_TIMES_REFUSED;
	}
	else if (audited != NULL)
	{
		job->ranges = audited->ranges;
		if (audited->mode != MODE_MERGE)
			job->mode = audited->mode;
		job->null_times = audited->null_times;
		job->pruned_from = audited->pruned_from;
	}
	else
	{
		/* Without a lookback, slices/survey.c narrows this to the days that have changed. */
		job->is_catch_up = true;
		job->ranges = job->map->def->lookback != NULL ? marks_new_buckets(state, job)
													  : ranges_of(job->begin, INSTANT_MAX);
	}
	job->ranges = ranges_intersect(job->ranges, ranges_of(job->expired_before, INSTANT_MAX));
}

/* The expired time from begin_at on. */
static TimeRange
recalled_time(const Job *job)
{
	Calendar *calendar = job->map->calendar;
	const char *begin_at = job->map->def->option[OPTION_BEGIN_AT];
	TimeRange time = {INSTANT_MIN, job->expired_before};

	if (job->expired_before == INSTANT_MIN)
		return (TimeRange){0};
	if (begin_at != NULL)
		time.start =
			bucket_of(calendar, calendar_parse_bound(calendar, begin_at, "begin_at")).start;
	return time;
}

/* Dumps replace what is stored when they are read again. */
static bool
replaces_past(const Job *job)
{
	return job->mode != MODE_MERGE || deletes_missing_keys(job->map->def);
}

static bool
may_refuse_losses(const Job *job)
{
	return job->mode != MODE_MERGE && source_may_be_short(job);
}

static void
advance(State *state, const Job *job, const Outcome *outcome)
{
	if (outcome->seen.newest != INSTANT_MIN)
		state->merged_until =
			Max(state->merged_until, bucket_of(job->map->calendar, outcome->seen.newest).end);
	if (job->key_filter == NULL)
	{
		marks_advance(state, job, outcome, job->is_catch_up);
		coverage_advance(state, job, outcome, job->is_catch_up);
	}
}

const RunMethods range_runs = {.plan = plan,
							   .recalled_time = recalled_time,
							   .replaces_past = replaces_past,
							   .source_start = source_latest_start,
							   .check_losses = check_lost_events,
							   .may_refuse_losses = may_refuse_losses,
							   .advance = advance,
							   .describe = describe_ranges};
