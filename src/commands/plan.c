/*
 * plan.c
 *	  From the arguments of a call to the engine's job.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/ranges.h"
#include "state/marks.h"
#include "commands/run.h"
#include "strategy/strategy.h"
#include "utils/lsyscache.h"

static void
refuse_argument(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
			errhint("%s", hint));
}

/* For what needs a source that keeps the past. */
void
refuse_replay(const Definition *def, const char *what)
{
	if (!def->strategy->has_ranges)
		refuse_argument(
			psprintf("%s does not apply to strategy \"%s\"", what, def->option[OPTION_STRATEGY]),
			def->strategy->has_as_of
				? "Its source holds only the present, so the past cannot be replayed. Call scd2.merge with no range."
				: "A run reads the whole source, or what key_filter picks. Call scd2.merge with no range.");
}

/* Reads the bounds of a range, either of which may be NULL, and widens it to bucket edges. */
TimeRange
plan_bounds(Calendar *calendar, const char *range_start, const char *range_end)
{
	Oid type = calendar->type;
	Instant start =
		range_start ? calendar_parse_bound(calendar, range_start, "range_start") : INSTANT_MIN;
	Instant end = range_end ? calendar_parse_bound(calendar, range_end, "range_end") : INSTANT_MAX;

	if (start >= end)
		refuse_argument(psprintf("range_start (%s) is not before range_end (%s)",
								 instant_text(type, start), instant_text(type, end)),
						"A range leaves out its end: for one day, give that day and the next.");
	return calendar_widen(calendar, start, end);
}

static void
plan_current_state(Run *run, const Request *request)
{
	const CatalogEntry *entry = run->target.entry;
	Job *job = &run->job;

	if (request->range_start != NULL || request->range_end != NULL)
		refuse_replay(entry->def, "a range");
	if (request->prune)
		refuse_replay(entry->def, "prune");
	if (request->full_refresh && !request->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("full_refresh would discard the history in target \"%s\"",
					   get_rel_name(entry->target)),
				errdetail("The source of strategy \"%s\" holds only the present.",
						  entry->def->option[OPTION_STRATEGY]),
				errhint("To start afresh, pass force => true."));

	job->ranges = ranges_of(INSTANT_MIN, INSTANT_MAX);
	job->merged_until = INSTANT_MIN;
	job->as_of = json_get_int(entry->state.replay, "as_of", job->clock);
	if (request->as_of != NULL)
	{
		instant_require_unambiguous(request->as_of, "as_of");
		job->as_of = instant_parse(request->as_of, TIMESTAMPTZOID, entry->def->zone, "as_of");
	}

	if (TIMESTAMP_NOT_FINITE(job->as_of))
		refuse_argument("as_of is infinite",
						"Give the time of the run, or leave it out for the clock.");
	if (job->as_of < entry->state.as_of && !request->full_refresh)
		refuse_argument(psprintf("as_of (%s) is before that of the previous run (%s)",
								 instant_text(TIMESTAMPTZOID, job->as_of),
								 instant_text(TIMESTAMPTZOID, entry->state.as_of)),
						"Runs on current state must go forward in time. Give a later as_of.");
	if (job->as_of > job->clock && request->as_of != NULL && !request->force)
		refuse_argument(
			psprintf("as_of (%s) is in the future", instant_text(TIMESTAMPTZOID, job->as_of)),
			"No later run can be dated before it. To go ahead, pass force => true.");
}

static void
refuse_as_of(const Definition *def, const Request *request)
{
	if (request->as_of != NULL)
		refuse_argument(
			psprintf("as_of does not apply to strategy \"%s\"", def->option[OPTION_STRATEGY]),
			def->strategy->has_ranges
				? "Its events have their own times. Use range_end to stop at an instant."
				: "Its rows have their own times.");
}

/* A run on an audit's evidence prunes if the audited one did. */
static void
replay_mode(Job *job, Jsonb *replay)
{
	if (json_get_int(replay, "prune", 0) != 0)
		job->mode = json_get_int(replay, "full_refresh", 0) ? MODE_FULL_REFRESH : MODE_PRUNE;
}

static void
plan_whole_source(Run *run, const Request *request)
{
	const CatalogEntry *entry = run->target.entry;

	if (request->range_start != NULL || request->range_end != NULL)
		refuse_replay(entry->def, "a range");
	refuse_as_of(entry->def, request);
	run->job.ranges = ranges_of(INSTANT_MIN, INSTANT_MAX);
	run->job.merged_until = INSTANT_MIN;
	replay_mode(&run->job, entry->state.replay);
}

static void
plan_replayable(Run *run, const Request *request)
{
	const CatalogEntry *entry = run->target.entry;
	bool has_bounds = request->range_start != NULL || request->range_end != NULL;
	Job *job = &run->job;

	refuse_as_of(entry->def, request);
	if (request->full_refresh && has_bounds)
		refuse_argument("full_refresh takes no range", "To refresh a range, pass prune => true.");

	job->merged_until = entry->state.merged_until;
	if (request->range != NULL)
		job->ranges = ranges_of(request->range->start, request->range->end);
	else if (has_bounds)
	{
		TimeRange range = plan_bounds(job->map->calendar, request->range_start, request->range_end);

		job->ranges = ranges_of(range.start, range.end);
	}
	else if (request->full_refresh)
	{
		job->ranges = ranges_of(run->job.begin, INSTANT_MAX);
		job->null_times = NULL_TIMES_REFUSED;
	}
	else if (entry->state.replay != NULL)
	{
		job->ranges = json_get_ranges(entry->state.replay, "ranges");
		replay_mode(job, entry->state.replay);
		job->null_times =
			(NullTimes) json_get_int(entry->state.replay, "null_times", NULL_TIMES_REFUSED);
	}
	else
	{
		run->is_catch_up = true;
		job->ranges = marks_new_buckets(&run->target.entry->state, job);
	}
	job->ranges = ranges_intersect(job->ranges, ranges_of(job->expired_before, INSTANT_MAX));
}

/* Checks a call's arguments, and completes the job of a run that has begun. */
void
run_plan(Run *run, const Request *request)
{
	Caller caller = become_target_owner(run->target);
	const Strategy *strategy = strategy_of(run->job.map->def);
	Job *job = &run->job;

	job->mode = request->full_refresh ? MODE_FULL_REFRESH
				: request->prune	  ? MODE_PRUNE
									  : MODE_MERGE;
	job->force = request->force;
	job->key_filter = key_filter_sql(job->map, request->key_filter);
	facts_from_json(job, run->target.entry->state.replay);

	if (job->map->def->strategy->has_as_of)
		plan_current_state(run, request);
	else if (job->map->def->strategy->has_ranges)
		plan_replayable(run, request);
	else
		plan_whole_source(run, request);
	if (strategy->plan != NULL)
		run->first_dumps = strategy->plan(job, run->target.entry->state.first_dumps);
	run->outcome = outcome_empty(job);
	restore_caller(caller);
}
