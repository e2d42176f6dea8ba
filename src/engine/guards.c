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
#include "read/scopes.h"
#include "read/source_facts.h"
#include "read/target_rows.h"
#include "utils/lsyscache.h"

static SourceExtent
source_extent(const Job *job)
{
	return job->extent ? *job->extent : source_find_extent(job->map, job->ranges);
}

static void
check_lost_events(const Job *job, const Outcome *outcome)
{
	Oid type = job->map->calendar->type;
	const char *reason = "The source has no row for it, and may have been trimmed.";

	if (outcome->lost_key == NULL)
		return;
	if (job->mode == MODE_MERGE)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the run would drop the stored version of key %s that begins at %s",
				   outcome->lost_key, instant_text(type, outcome->lost_at)),
			errdetail(
				"The key's last period in the source ends before that, so the source may hold only a part of its history."),
			errhint(
				"See what would change with scd2.diff. If the source is the whole truth, pass prune => true; to go ahead as it is, force => true."));
	if (job->mode == MODE_PRUNE && !job->map->def->strategy->has_ranges)
		return;
	if (job->mode != MODE_FULL_REFRESH)
	{
		SourceExtent extent = source_extent(job);

		if (!extent.has_rows)
			reason = "The source has no row at all in the range.";
		else if (outcome->lost_at < extent.starts)
			reason = psprintf("A source has no row before %s, and may have been trimmed.",
							  instant_text(type, extent.starts));
		else
			return;
	}
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("%s would drop the stored event of key %s at %s",
			   job->mode == MODE_FULL_REFRESH ? "full_refresh" : "prune", outcome->lost_key,
			   instant_text(type, outcome->lost_at)),
		errdetail("%s", reason),
		errhint(
			"See what would change with scd2.diff(..., prune => true). To go ahead, pass force => true."));
}

static void
check_empty_source(const Job *job, const Outcome *outcome)
{
	if (!job->map->def->strategy->has_ranges &&
		(outcome->deleted_keys > 0 || outcome->lost_key != NULL) && outcome->rows_read == 0 &&
		!source_extent(job).has_rows)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source is empty, which would delete every key of target \"%s\"",
					   get_rel_name(job->map->target)),
				errhint("Check that it has been loaded. To go ahead, pass force => true."));
}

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
		check_share(map->def, "the run", outcome->deleted_keys, count_live_keys(map));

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
	SourceExtent extent;

	if (job->force || !can_drop)
		return false;
	if (job->hidden_in != NULL)
		return true;
	if (def->max_delete_fraction < 1 || (def->strategy->has_periods && !job->target_is_empty))
		return true;
	if (job->target_is_empty || (job->mode == MODE_MERGE && def->strategy->has_ranges))
		return false;
	extent = source_extent(job);
	return job->mode == MODE_FULL_REFRESH || !extent.has_rows ||
		   ranges_hull(job->ranges).start < extent.starts;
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

	if (job->force)
		return;
	if (job->hidden_in != NULL && deletes_keys(outcome))
		refuse_hidden_rows(job->map->target, job->hidden_in);
	check_lost_events(job, outcome);
	check_empty_source(job, outcome);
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
