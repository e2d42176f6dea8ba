/*
 * log.c
 *	  The strategy for a source that gets a row for each change: its winners are its events.
 */
#include "postgres.h"

#include "strategy/log.h"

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

/* A row that loses its bucket still gives partial values, unless a later one that is gone gave
 * others. */
static void
require_whole_buckets(const Pass *pass, EventArray events)
{
	const ColumnMap *map = pass->map;

	for (const Event *event = events.events; event < events.events + events.count; event++)
	{
		if (event->fate == EVENT_BEATEN && ranges_find(pass->job->ranges, event->at) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot tell the partial_cols of key %s after %s",
					   row_key_text(map, event->row), instant_text(map->calendar->type, event->at)),
				errdetail(
					"A later row of the same bucket was merged before, and has left the source."),
				errhint(
					"Keep the source's rows for as long as late ones can come. To let this run pass, pass force => true; to let all pass, set the option lookback."));
	}
}

static Jsonb *
complete_job(Job *job, State *state)
{
	const ColumnMap *map = job->map;

	if (map->nsequence > 0 &&
		(job->mode != MODE_MERGE ||
		 (map->source->truncated_when != NULL && truncations_read(map, job->ranges)->count > 0)))
		widen_sequenced_job(job);
	return NULL;
}

static void
begin(Pass *pass)
{
	if (pass->map->source->truncated_when != NULL)
		truncations_begin(pass);
}

static void
read_source(Pass *pass, SourceScan *scan, Grouper *grouper)
{
	if (pass->state != NULL && !pass->is_first)
		pass->state = truncations_read(pass->map, pass->rules.read);
	scan_source(scan, grouper);
}

static bool
replay_rows(Pass *pass, KeyGroup *group, EventMaker make_events, EventArray *events, Chain *chain)
{
	return pass->map->nsequence > 0 ? replay_sequenced_key(pass, group, make_events, events, chain)
									: replay_key(pass, group, make_events, events, chain);
}

/* Replays a key's rows, and any truncations that the pass has read. */
static bool
replay(Pass *pass, KeyGroup *group, EventArray *events, Chain *chain)
{
	const Truncations *truncations = pass->state;
	KeyGroup truncated;
	Pass own;

	if (truncations == NULL || truncations->count == 0)
		return replay_rows(pass, group, NULL, events, chain);

	/* The stored rows matter wherever a truncation lies. */
	own = *pass;
	own.stored.of_all_keys = true;
	truncated = with_truncations(pass, group);
	if (!replay_rows(&own, &truncated, spare_present_key, events, chain))
		return false;
	chain->truncations = truncations->instants;
	return true;
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	EventArray events;

	if (!replay(pass, group, &events, chain))
		return false;
	if (chain->needs_more)
		return true;
	if (chain->eraser != NULL && pass->job->purpose == PURPOSE_WRITE && !pass->job->force)
		refuse_erasure(pass->map, chain->eraser);
	if (pass->map->has_partial && pass->job->purpose == PURPOSE_WRITE && !pass->job->force &&
		pass->map->def->lookback == NULL)
		require_whole_buckets(pass, events);
	count_deletion(pass, chain);
	return true;
}

const Strategy log_strategy = {.traits = {.name = "log", .has_ranges = true},
							   .runs = &range_runs,
							   .complete_job = complete_job,
							   .begin = begin,
							   .read_source = read_source,
							   .build_chain = build_chain};
