/*
 * whole_runs.c
 *	  Runs on a source that has each key's whole history, and is read in full every time.
 */
#include "postgres.h"

#include "strategy/run_methods.h"

static void
plan(Job *job, const Request *request, State *state, const Job *audited)
{
	plan_all_time(job, request);
	refuse_as_of(job->map->def, request, "Its rows have their own times.");
	if (audited != NULL && audited->mode != MODE_MERGE)
		job->mode = audited->mode;
}

/* Even a plain merge replaces the stored versions of each key that it reads. */
static bool
always(const Job *job)
{
	return true;
}

const RunMethods whole_runs = {
	.plan = plan,
	.replaces_past = always,
	.check_losses = check_whole_source,
	.may_refuse_losses = always,
	.describe = describe_ranges,
	.no_replay_hint =
		"A run reads the whole source, or what key_filter picks. Call scd2.merge with no range."};
