/*
 * sequenced_log.c
 *	  What a run on a log reads and merges under sequence_by.
 *
 * Any earlier row of a key can void one in the range, and a row in the range can void any later
 * one. So a key that takes part is read from its beginning, and merged from the start of the ranges
 * to as far as any run has merged.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/sequence.h"
#include "strategy/strategy.h"

/* The time in which the rows of a job's ranges can change what is stored. */
static TimeRange
reach_of(const Job *job)
{
	TimeRange hull = ranges_hull(job->ranges);

	return (TimeRange){hull.start, Max(hull.end, job->merged_until)};
}

/*
 * A row that has left the source may have voided later ones, and left no trace of its key. So a
 * prune merges the later time for all keys, though it prunes only its own. So does a run that
 * meets a truncation, which can void rows of any key.
 */
void
widen_sequenced_job(Job *job)
{
	SourceExtent *extent;
	TimeRange reach;

	if (job->ranges->count == 0)
		return;
	reach = reach_of(job);
	if (ranges_cover(job->ranges, reach.start, reach.end))
		return;

	/* The guards judge the time that is pruned. */
	extent = palloc(sizeof(SourceExtent));
	*extent = job_extent(job);
	job->extent = extent;
	job->asked = job_asked_ranges(job);
	job->ranges = ranges_of(reach.start, reach.end);
}

static void
refuse_doubt(const ColumnMap *map, Row *row, Instant at)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot tell whether a late row voids the deletion of key %s at %s",
			   row_key_text(map, row), instant_text(map->calendar->type, at)),
		errdetail(
			"The deletion's row has left the source, and its place in sequence_by is not stored."),
		errhint(
			"Keep the source's rows for as long as late ones can come. To let the deletion stand, pass force => true."));
}

/* Does what replay_key() does, without the key's void rows. */
bool
replay_sequenced_key(Pass *pass, KeyGroup *group, EventMaker make_events, EventArray *events,
					 Chain *chain)
{
	const Job *job = pass->job;
	TimeRange reach = reach_of(job);
	Pass own = *pass;
	KeyGroup counting = *group;
	RowArray stored;
	RangeSet *voided;

	if (group->source.count == 0)
		return replay_key(pass, group, make_events, events, chain);
	*chain = (Chain){.map = pass->map};
	if (!chain_require_rows(&pass->rules, chain, INSTANT_MIN, reach.end))
		return true;

	own.rules.merged = ranges_of(reach.start, reach.end);
	stored = stored_lookup(&pass->stored, group, pass->stored.window, LOOKUP_WHOLE).rows;
	if (job->purpose == PURPOSE_WRITE && job->mode == MODE_MERGE && !job->force)
	{
		Instant doubt = sequence_find_doubt(&own.rules, group->source, stored);

		if (doubt != INSTANT_MAX)
			refuse_doubt(pass->map, group->source.rows, doubt);
	}

	/* What is void is pruned, and no guard need count it as lost. */
	voided = sequence_sift(&own.rules, &counting.source, stored);
	if (voided->count > 0)
		outcome_add_voided(pass->outcome, ranges_hull(voided));
	own.rules.pruned = ranges_union(pass->rules.pruned, voided);
	own.rules.dumped = voided;
	own.stored.of_all_keys = true;
	return replay_key(&own, &counting, make_events, events, chain);
}
