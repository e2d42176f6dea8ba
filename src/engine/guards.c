/*
 * guards.c
 *	  Refuses, unless forced, a run that looks as if it would lose history by accident.
 *
 * The guards judge the source without key_filter: one deleted key is not all keys.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "definition/source_access.h"
#include "engine/engine.h"
#include "read/absence.h"
#include "read/target_rows.h"
#include "strategy/strategy.h"

static bool
is_too_many(const Definition *def, int64 deleted, int64 alive)
{
	return deleted > 0 && (double) deleted / (double) alive > def->max_delete_fraction;
}

static void
check_share(const Definition *def, const char *culprit, int64 deleted, int64 alive)
{
	if (is_too_many(def, deleted, alive))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s would delete %lld of %lld keys, more than max_delete_fraction (%s) allows",
				   culprit, (long long) deleted, (long long) alive,
				   def->option[OPTION_MAX_DELETE_FRACTION]),
			errhint("Check that the source is complete. To go ahead, pass force => true."));
}

static bool
deletes_keys(const Outcome *outcome)
{
	int64 deleted = outcome->deleted_keys;

	for (int i = 0; i < outcome->ndump_counts; i++)
		deleted += outcome->dump_counts[i].deleted;
	return deleted > 0;
}

/*
 * Outside the ranges, only the keys that had to be read on were counted as alive. Returns the
 * buckets of the dumps there that delete keys, or NULL if even that count lets them all pass.
 */
static const RangeSet *
dumps_to_recount(const Job *job, const Outcome *outcome)
{
	RangeSet *buckets = ranges_empty();
	bool any_fails = false;

	for (const DumpCount *count = outcome->dump_counts;
		 count < outcome->dump_counts + outcome->ndump_counts; count++)
	{
		TimeRange bucket = bucket_of(job->map->calendar, count->at);

		if (count->deleted == 0 || ranges_find(job->ranges, count->at) != NULL)
			continue;
		ranges_add(buckets, bucket.start, bucket.end);
		any_fails |= is_too_many(job->map->def, count->deleted, count->alive);
	}
	return any_fails ? buckets : NULL;
}

static void
check_deletions(const Job *job, const Outcome *outcome)
{
	const ColumnMap *map = job->map;

	if (outcome->deleted_keys > 0)
		check_share(map->def, "the run", outcome->deleted_keys, count_deletable_keys(map));

	for (const DumpCount *count = outcome->dump_counts;
		 count < outcome->dump_counts + outcome->ndump_counts; count++)
		check_share(map->def,
					psprintf("the dump of %s", instant_text(map->calendar->type, count->at)),
					count->deleted, count->alive);
}

/* False if guards_check() is sure to pass, whatever the outcome. */
bool
guards_can_refuse(const Job *job)
{
	const Definition *def = job->map->def;
	bool can_drop = job->mode != MODE_MERGE || can_delete(def);

	if (runs_of(job)->vet_source != NULL)
		return true;
	if (job->force || !can_drop)
		return false;
	if (job->hidden_in != NULL || def->max_delete_fraction < 1)
		return true;
	return !job->target_is_empty && runs_of(job)->may_refuse_losses(job);
}

/*
 * Refuses a job by its outcome. The active snapshot must still be the one under which it ran.
 * "count" is called if the job has to be judged again, with more keys than it has seen.
 */
void
guards_check(const Job *job, const Outcome *outcome, JobCounter count)
{
	Job recount = *job;
	Outcome whole;

	if (runs_of(job)->vet_source != NULL)
		runs_of(job)->vet_source(job, outcome);
	if (job->force)
		return;
	if (job->hidden_in != NULL && deletes_keys(outcome))
		refuse_hidden_rows(job->map->target, job->hidden_in);
	runs_of(job)->check_losses(job, outcome);
	if (job->map->def->max_delete_fraction >= 1 || !deletes_keys(outcome))
		return;

	recount.key_filter = NULL;
	recount.purpose = PURPOSE_COUNT;
	recount.null_times = NULL_TIMES_UNSEEN;
	if (job->key_filter != NULL)
	{
		count(&recount, &whole);
		outcome = &whole;
	}
	recount.counted = dumps_to_recount(job, outcome);
	if (recount.counted != NULL)
	{
		count(&recount, &whole);
		outcome = &whole;
	}
	check_deletions(job, outcome);
}
