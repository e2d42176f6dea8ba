/*
 * log.c
 *	  The strategy for a source that gets a row for each change: its winners are its events.
 */
#include "postgres.h"

#include "strategy/strategy.h"

static void
refuse_erasure(const ColumnMap *map, const Event *deletion)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("a deletion of key %s would erase its version of %s",
			   row_key_text(map, deletion->row), instant_text(map->calendar->type, deletion->at)),
		errdetail(
			"It has that version's own instant, and the source no longer has the version's row. The source seems to be overwritten, and no log."),
		errhint(
			"Use strategy => 'timestamp' or 'check', or move updated_at when a row is deleted. To erase the version, pass prune => true."));
}

static Jsonb *
complete_job(Job *job, State *state)
{
	if (job->map->nsequence > 0)
		widen_sequenced_prune(job);
	return NULL;
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	EventArray events;

	if (pass->map->nsequence > 0 ? !replay_sequenced_key(pass, group, &events, chain)
								 : !replay_key(pass, group, NULL, &events, chain))
		return false;
	if (chain->needs_more)
		return true;
	if (chain->eraser != NULL && pass->job->purpose == PURPOSE_WRITE && !pass->job->force)
		refuse_erasure(pass->map, chain->eraser);
	count_deletion(pass, chain);
	return true;
}

const Strategy log_strategy = {.traits = {.name = "log", .has_ranges = true},
							   .runs = &range_runs,
							   .complete_job = complete_job,
							   .read_source = read_source_plainly,
							   .build_chain = build_chain};
