/*
 * present_runs.c
 *	  Runs on a source that holds only the present. Each has a time of its own, as_of.
 */
#include "postgres.h"

#include "base/routine.h"
#include "catalog/pg_type_d.h"
#include "strategy/run_methods.h"
#include "utils/lsyscache.h"

/* Moves an as_of in the hour that repeats, where a column without a zone would go back in time. */
static void
keep_clock_moving(Job *job, const State *state)
{
	const ColumnMap *map = job->map;

	if (map->calendar->type == TIMESTAMPOID && job->mode == MODE_MERGE &&
		calendar_to_utc(map->calendar, calendar_from_utc(map->calendar, job->as_of)) != job->as_of)
		job->as_of = DatumGetTimestampTz(
			routine_call("keep_clock_moving", typed_relation(map->target),
						 typed_json(map->def->stored),
						 (Typed){TIMESTAMPTZOID, TimestampTzGetDatum(job->as_of), false},
						 (Typed){TIMESTAMPTZOID, TimestampTzGetDatum(state->as_of), false})
				.value);
}

static void
plan(Job *job, const Request *request, State *state, const Job *audited)
{
	const Definition *def = job->map->def;

	plan_all_time(job, request);
	if (request->prune)
		refuse_replay(def, "prune");
	if (request->full_refresh && !request->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("full_refresh would discard the history in target \"%s\"",
					   get_rel_name(job->map->target)),
				errdetail("The source of strategy \"%s\" holds only the present.",
						  def->option[OPTION_STRATEGY]),
				errhint("To start afresh, pass force => true."));

	job->as_of = audited != NULL && audited->as_of != INSTANT_MAX ? audited->as_of : job->clock;
	if (request->as_of != NULL)
	{
		instant_require_unambiguous(request->as_of, "as_of");
		job->as_of = instant_parse(request->as_of, TIMESTAMPTZOID, def->zone, "as_of");
	}

	if (TIMESTAMP_NOT_FINITE(job->as_of))
		refuse_argument("as_of is infinite",
						"Give the time of the run, or leave it out for the clock.");
	if (job->as_of < state->as_of && !request->full_refresh)
		refuse_argument(psprintf("as_of (%s) is before that of the previous run (%s)",
								 instant_text(TIMESTAMPTZOID, job->as_of),
								 instant_text(TIMESTAMPTZOID, state->as_of)),
						"Runs on current state must go forward in time. Give a later as_of.");
	if (job->as_of > job->clock && request->as_of != NULL && !request->force)
		refuse_argument(
			psprintf("as_of (%s) is in the future", instant_text(TIMESTAMPTZOID, job->as_of)),
			"No later run can be dated before it. To go ahead, pass force => true.");
	keep_clock_moving(job, state);
}

static bool
replaces_past(const Job *job)
{
	return job->mode != MODE_MERGE;
}

static void
advance(State *state, const Job *job, const Outcome *outcome)
{
	state->as_of = job->as_of;
}

static char *
describe(const Job *job)
{
	return psprintf("as of %s", instant_text(TIMESTAMPTZOID, job->as_of));
}

const RunMethods present_runs = {
	.plan = plan,
	.replaces_past = replaces_past,
	.check_losses = check_whole_source,
	.may_refuse_losses = source_may_be_short,
	.advance = advance,
	.describe = describe,
	.no_replay_hint =
		"Its source holds only the present, so the past cannot be replayed. Call scd2.merge with no range."};
