/*
 * whole_runs.c
 *	  Runs on a source that has each key's whole history, and is read in full every time.
 */
#include "postgres.h"

#include "base/routine.h"
#include "strategy/period_ends.h"
#include "strategy/run_methods.h"

static void
plan(Job *job, const Request *request, State *state, const Job *audited)
{
	plan_all_time(job, request);
	refuse_as_of(job->map->def, request, "Its rows have their own times.");
	job->settled = state->settled;
	if (audited == NULL)
		return;
	if (audited->mode != MODE_MERGE)
		job->mode = audited->mode;
	job->prune_is_unset = false;
	job->expired_before = Max(job->expired_before, audited->expired_before);
}

static void
check_losses(const Job *job, const Outcome *outcome)
{
	const PeriodTally *tally = &outcome->periods;

	if (tally->unsourced_key != NULL)
		(void) routine_call(
			"refuse_unsourced", typed_text(tally->unsourced_key),
			typed_text(instant_text(job->map->calendar->type, tally->unsourced_at)));
	check_whole_source(job, outcome);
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
	.vet_source = period_ends_vet,
	.check_losses = check_losses,
	.may_refuse_losses = always,
	.advance = period_ends_settle,
	.describe = describe_ranges,
	.no_replay_hint =
		"A run reads the whole source, or what key_filter picks. Call scd2.merge with no range."};
