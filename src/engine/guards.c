/*
 * guards.c
 *	  Refuses, unless forced, a run that looks as if it would lose history by accident.
 *
 * The guards judge the source without key_filter: one deleted key is not all keys.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "definition/source_access.h"
#include "engine/engine.h"
#include "read/absence.h"
#include "read/target_rows.h"
#include "strategy/strategy.h"
#include "utils/builtins.h"

/*
 * How many keys may go, whatever their share. Half of a small table or scope is no sign of a broken
 * load, but a limit that the user gave holds as it stands.
 */
static int64
few_keys(const Definition *def)
{
	const char *given = json_get_text(def->stored, "given");

	if (given == NULL || strstr(given, option_names[OPTION_MAX_DELETE_FRACTION]) != NULL)
		return 0;
	return def->strategy->has_as_of || def->option[OPTION_DELETE_SCOPE] != NULL ? 10 : 0;
}

static bool
is_too_many(const Definition *def, int64 deleted, int64 alive)
{
	return deleted > few_keys(def) && (double) deleted / (double) alive > def->max_delete_fraction;
}

static void
check_share(const ColumnMap *map, const char *culprit, int64 deleted, int64 alive)
{
	const Definition *def = map->def;

	if (is_too_many(def, deleted, alive))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s would delete %lld of %lld keys, more than max_delete_fraction (%s) allows",
				   culprit, (long long) deleted, (long long) alive,
				   def->option[OPTION_MAX_DELETE_FRACTION]),
			errhint(
				"Check that the source is complete. To go ahead, pass force => true. If this is usual, lift the limit with scd2.set_option(%s, 'max_delete_fraction', 1).",
				quote_literal_cstr(relation_sql(map->target))));
}

/* The most keys that the run, or one of its dumps, deletes. */
static int64
most_deleted(const Outcome *outcome)
{
	int64 deleted = outcome->deleted_keys;

	for (int i = 0; i < outcome->ndump_counts; i++)
		deleted = Max(deleted, outcome->dump_counts[i].deleted);
	return deleted;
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
	int64 deleted = outcome->deleted_keys;

	/* The count can stop once it has found enough live keys to let the run pass. */
	if (deleted > few_keys(map->def))
		check_share(
			map, "the run", deleted,
			count_deletable_keys(
				map,
				(int64) Min((double) deleted / Max(map->def->max_delete_fraction, 1e-15), 1e15) +
					1));

	for (const DumpCount *count = outcome->dump_counts;
		 count < outcome->dump_counts + outcome->ndump_counts; count++)
		check_share(map, psprintf("the dump of %s", instant_text(map->calendar->type, count->at)),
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
	if (job->hidden_in != NULL && most_deleted(outcome) > 0)
		refuse_hidden_rows(job->map->target, job->hidden_in);
	runs_of(job)->check_losses(job, outcome);
	if (job->map->def->max_delete_fraction >= 1 || most_deleted(outcome) <= few_keys(job->map->def))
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
