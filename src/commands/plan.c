/*
 * plan.c
 *	  From the arguments of a call to the engine's job.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/progress.h"
#include "commands/run.h"
#include "job/job_json.h"
#include "strategy/strategy.h"
#include "utils/builtins.h"

/* An audit's evidence has only a part of the source, and goes by what was known of the whole. */
static void
take_facts(Job *job, const Job *audited)
{
	job->asked = audited->asked;
	job->counted = audited->counted;
	job->revoked = audited->revoked;
	job->extent = audited->extent;
	job->dumps = audited->dumps;
}

/* The option prune is the default for the argument. On evidence, the audited run has decided that.
 */
static void
plan_mode(Job *job, const Request *request, const State *state)
{
	const char *option = json_get_text(job->map->def->stored, "prune");
	bool prunes = request->prune;

	if (!request->prune_is_given && option != NULL && state->replay == NULL)
		(void) parse_bool(option, &prunes);
	job->prune_is_unset = !request->prune_is_given && option == NULL;
	job->mode = request->full_refresh ? MODE_FULL_REFRESH : prunes ? MODE_PRUNE : MODE_MERGE;
}

/* A catch-up's survey may scan the whole source, so others can see that it is at work. */
static void
plan_survey(Run *run, State *state)
{
	Progress outer = progress_begin(run->target.entry->target);

	PG_TRY();
	{
		progress_phase("finding changes");
		run->survey = survey_plan(&run->job, state);
	}
	PG_FINALLY();
	{
		progress_end(outer);
	}
	PG_END_TRY();
}

/* Checks a call's arguments, and completes the job of a run that has begun. */
void
run_plan(Run *run, const Request *request)
{
	Caller caller = become_target_owner(run->target);
	const Strategy *strategy = strategy_of(run->job.map->def);
	Job *job = &run->job;
	State *state = &run->target.entry->state;
	Job audited;

	plan_mode(job, request, state);
	job->force = request->force;
	job->key_filter = key_filter_sql(job->map, request->key_filter);
	if (state->replay != NULL)
	{
		audited = job_from_json(state->replay, job->map);
		take_facts(job, &audited);
	}

	if (!request->prune_is_given)
		spare_expired_upstream(job);
	strategy->runs->plan(job, request, state, state->replay != NULL ? &audited : NULL);
	plan_survey(run, state);
	if (strategy->complete_job != NULL)
		run->first_dumps = strategy->complete_job(job, state);
	if (run->survey != NULL)
		survey_arrange(run->survey, job, state);
	run->outcome = outcome_empty(job);
	restore_caller(caller);
}
