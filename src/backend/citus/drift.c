/*
 * drift.c
 *	  Keeps a run from writing what its guards have not judged.
 *
 * The coordinator's questions, the count and the write each see the source at another moment. Rows
 * that leave it in between would be taken for deletions, so each step is held to the one before.
 */
#include "postgres.h"

#include "backend/citus/shards.h"
#include "base/json.h"
#include "strategy/strategy.h"
#include "utils/lsyscache.h"

/* A table that is in use may lose one row in so many, or its runs would seldom pass. */
#define ROWS_PER_LOSS 100

static void
refuse_drift(void)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the source has lost rows during the run"),
			errhint("Call again when the source has been loaded."));
}

static int64
deletions(const Outcome *outcome)
{
	int64 count = outcome->deleted_keys;

	for (int i = 0; i < outcome->ndump_counts; i++)
		count += outcome->dump_counts[i].deleted;
	return count;
}

/* Refuses a count that drops history from before the source's start, which the plan did not see. */
void
drift_check_count(const Job *job, const Outcome *outcome)
{
	const RunMethods *runs = runs_of(job);
	Instant starts;

	if (job->force || job->extent == NULL || outcome->lost_key == NULL ||
		runs->source_start == NULL)
		return;
	starts = runs->source_start(job->map);
	if (starts == INSTANT_MIN || outcome->lost_at < starts)
		refuse_drift();
}

/* What a shard says of its count: an object with one member, under its own name. */
Jsonb *
drift_tally(const Job *job, const Outcome *outcome)
{
	StringInfo json = json_begin();

	json_put_ints(json, get_rel_name(job->map->target),
				  (int64[]){outcome->seen.rows_read, deletions(outcome)}, 2);
	return json_end(json);
}

/* Refuses a shard's write if it loses more than it counted. "tallies" has those of all shards. */
void
drift_check_write(const Job *job, const Outcome *outcome, Jsonb *tallies)
{
	int count;
	const int64 *tally = json_get_ints(tallies, get_rel_name(job->map->target), &count);
	int64 slack;

	if (job->force || count != 2)
		return;
	slack = tally[0] / ROWS_PER_LOSS;
	if (deletions(outcome) > tally[1] + slack ||
		(outcome->lost_key != NULL && outcome->seen.rows_read < tally[0] - slack))
		refuse_drift();
}
