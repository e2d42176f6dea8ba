/*
 * plan.c
 *	  From the arguments of a call to the engine's job.
 */
#include "postgres.h"

#include "engine/survey.h"
#include "run/run.h"
#include "util/json.h"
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
	if (reads_current_state(def))
		refuse_argument(
			psprintf("%s does not apply to strategy \"%s\"", what, def->option[OPTION_STRATEGY]),
			"Its source holds only the present, so the past cannot be replayed. Call scd2.merge with no range.");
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
	const Entry *entry = run->target.entry;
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
	job->horizon = INSTANT_MIN;
	job->as_of = json_get_int(entry->state.replay, "as_of", job->clock);
	if (request->as_of != NULL)
		job->as_of = instant_parse(request->as_of, TIMESTAMPTZOID, entry->def->zone, "as_of");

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
plan_replayable(Run *run, const Request *request)
{
	const Entry *entry = run->target.entry;
	bool has_bounds = request->range_start != NULL || request->range_end != NULL;
	Job *job = &run->job;

	if (request->as_of != NULL)
		refuse_argument(psprintf("as_of does not apply to strategy \"%s\"",
								 entry->def->option[OPTION_STRATEGY]),
						"Its events have their own times. Use range_end to stop at an instant.");
	if (request->full_refresh && has_bounds)
		refuse_argument("full_refresh takes no range", "To refresh a range, pass prune => true.");

	job->horizon = entry->state.horizon;
	if (request->range != NULL)
		job->ranges = ranges_of(request->range->start, request->range->end);
	else if (has_bounds)
	{
		TimeRange range =
			plan_bounds(job->layout->calendar, request->range_start, request->range_end);

		job->ranges = ranges_of(range.start, range.end);
	}
	else if (request->full_refresh)
	{
		job->ranges = ranges_of(run->begin, INSTANT_MAX);
		job->sees_nulls = true;
	}
	else if (entry->state.replay != NULL)
	{
		job->ranges = json_get_ranges(entry->state.replay, "ranges");
		job->prune |= json_get_int(entry->state.replay, "prune", 0) != 0;
		job->full_refresh = json_get_int(entry->state.replay, "full_refresh", 0) != 0;
		job->sees_nulls = true;
	}
	else
	{
		run->is_catch_up = true;
		job->ranges = marks_new_buckets(run);
	}
}

/* Reads what facts_to_json() wrote, if it is there. */
void
facts_from_json(Job *job, Jsonb *json)
{
	int count;
	int64 *numbers = json_get_ints(json, "extent", &count);

	if (count == 2)
	{
		SourceExtent *extent = palloc(sizeof(SourceExtent));

		*extent = (SourceExtent){numbers[0] != 0, numbers[1]};
		job->extent = extent;
	}
	if (json_get_object(json, "dumps") != NULL)
	{
		DumpArray *dumps = palloc0(sizeof(DumpArray));

		numbers = json_get_ints(json, "dumps", &count);
		dumps->dumps = palloc((count + 1) * sizeof(Dump));
		for (int i = 0; i + 1 < count; i += 2)
			dumps->dumps[dumps->count++] = (Dump){bucket_of(job->layout->calendar, numbers[i]),
												  numbers[i], numbers[i + 1] != 0};
		job->dumps = dumps;
	}
}

/* Writes what a job needs to know about the whole source, for a run that sees only a part of it. */
void
facts_to_json(const Job *job, StringInfo json)
{
	SourceExtent extent = job->extent ? *job->extent : survey_extent(job->layout, job->ranges);
	TimeRange range = ranges_hull(job->ranges);
	int64 *numbers;
	DumpArray dumps;

	json_put_ints(json, "extent", (int64[]){extent.has_rows, extent.starts}, 2);
	if (job->layout->def->strategy != STRATEGY_DUMPS)
		return;

	dumps = job->dumps
				? *job->dumps
				: survey_dumps(job->layout, ranges_of(range.start, Max(range.end, job->horizon)));
	numbers = palloc((dumps.count + 1) * sizeof(int64) * 2);
	for (int i = 0; i < dumps.count; i++)
	{
		numbers[i * 2] = dumps.dumps[i].at;
		numbers[i * 2 + 1] = dumps.dumps[i].is_complete;
	}
	json_put_ints(json, "dumps", numbers, dumps.count * 2);
}

/* What a merge with no arguments needs, on a copy of the rows, to replay this job. */
Jsonb *
replay_to_json(const Job *job)
{
	StringInfo json = json_begin();

	json_put_ranges(json, "ranges", job->ranges);
	json_put_int(json, "prune", job->prune);
	json_put_int(json, "full_refresh", job->full_refresh);
	json_put_int(json, "as_of", job->as_of);
	facts_to_json(job, json);
	return json_end(json);
}

void
run_plan(Run *run, const Request *request)
{
	Session session = target_session(run->target);
	Job *job = &run->job;

	job->prune = request->prune || request->full_refresh;
	job->full_refresh = request->full_refresh;
	job->force = request->force;
	job->key_filter = key_filter_sql(job->layout, request->key_filter);
	facts_from_json(job, run->target.entry->state.replay);

	if (reads_current_state(job->layout->def))
		plan_current_state(run, request);
	else
		plan_replayable(run, request);
	run->outcome = outcome_empty(job);
	session_leave(session);
}
