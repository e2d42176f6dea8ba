/*
 * job_json.c
 *	  Jobs and outcomes as JSON, for parallel workers, shards and an audit's evidence.
 *
 * Evidence keeps its job in the state's "replay", so later releases must read this form. Jobs that
 * 0.1.0 and 0.2.0 stored lack some members.
 */
#include "postgres.h"

#include "base/json.h"
#include "job/job_json.h"

/* The known columns from which another process makes the same map. */
static List *
departed_columns(const ColumnMap *map)
{
	List *names = NIL;

	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].kind == COLUMN_DEPARTED)
			names = lappend(names, map->columns[i].name);
	}
	return names;
}

/* Writes the "definition" and the "departed" columns, from which a map is made anew. */
void
map_to_json(const ColumnMap *map, StringInfo json)
{
	json_put_object(json, "definition", definition_to_json(map->def));
	json_put_texts(json, "departed", departed_columns(map));
}

/* Writes what a job has been given to know about the whole source. */
static void
facts_to_json(const Job *job, StringInfo json)
{
	if (job->extent != NULL)
		json_put_ints(json, "extent", (int64[]){job->extent->has_rows, job->extent->starts}, 2);
	if (job->first_dumps != NULL)
		json_put_ints(json, "first_dumps", job->first_dumps, job->map->source->nparts);
	if (job->asked != NULL)
		json_put_ranges(json, "asked", job->asked);
	if (job->counted != NULL)
		json_put_ranges(json, "counted", job->counted);
	if (job->revoked != NULL && job->revoked->count > 0)
		json_put_ranges(json, "revoked", job->revoked);
	if (job->dumps != NIL)
		dump_series_to_json(job->dumps, json);
	else
		json_put_object(json, "remembered_dumps", job->remembered_dumps);
	if (job->dumps == NIL && job->guessed_dumps != NULL)
		json_put_ranges(json, "guessed_dumps", job->guessed_dumps);
}

/*
 * Writes a job without its map. It also leaves out hidden_in, is_catch_up and the divider: only the
 * process that planned a job checks the guards, advances the state and divides the work.
 */
void
job_to_json(const Job *job, StringInfo json)
{
	json_put_int(json, "purpose", job->purpose);
	json_put_int(json, "prune", job->mode != MODE_MERGE);
	json_put_int(json, "full_refresh", job->mode == MODE_FULL_REFRESH);
	json_put_int(json, "null_times", job->null_times);
	json_put_ranges(json, "ranges", job->ranges);
	json_put_text(json, "key_filter", job->key_filter);
	json_put_int(json, "begin", job->begin);
	json_put_int(json, "merged_until", job->merged_until);
	json_put_int(json, "expired_before", job->expired_before);
	json_put_int(json, "as_of", job->as_of);
	json_put_int(json, "clock", job->clock);
	json_put_int(json, "force", job->force);
	json_put_int(json, "target_is_empty", job->target_is_empty);
	json_put_int(json, "prune_is_unset", job->prune_is_unset);
	json_put_int(json, "pruned_from", job->pruned_from);
	json_put_int(json, "watches_values_before", job->watches_values_before);
	json_put_int(json, "watches_states_before", job->watches_states_before);
	json_put_int(json, "watches_ties_before", job->watches_ties_before);
	json_put_int(json, "sums_up", job->sums_up);
	facts_to_json(job, json);
}

/* Reads what facts_to_json() wrote, if it is there. */
static void
facts_from_json(Job *job, Jsonb *json)
{
	int count;
	int64 *numbers = json_get_ints(json, "extent", &count);

	if (json_get_object(json, "asked") != NULL)
		job->asked = json_get_ranges(json, "asked");
	if (json_get_object(json, "counted") != NULL)
		job->counted = json_get_ranges(json, "counted");
	job->revoked = json_get_ranges(json, "revoked");
	if (count == 2)
	{
		SourceExtent *extent = palloc(sizeof(SourceExtent));

		*extent = (SourceExtent){numbers[0] != 0, numbers[1]};
		job->extent = extent;
	}
	numbers = json_get_ints(json, "first_dumps", &count);
	if (count == job->map->source->nparts)
		job->first_dumps = numbers;
	job->dumps = dump_series_from_json(json, job->map->calendar);
	job->remembered_dumps = json_get_object(json, "remembered_dumps");
	job->guessed_dumps = json_get_ranges(json, "guessed_dumps");
}

/* Reads what job_to_json() wrote, and checks nothing. A missing as_of or clock is INSTANT_MAX. */
Job
job_from_json(Jsonb *json, const ColumnMap *map)
{
	Job job = {.map = map,
			   .purpose = (Purpose) json_get_int(json, "purpose", PURPOSE_WRITE),
			   .mode = MODE_MERGE,
			   .null_times = (NullTimes) json_get_int(json, "null_times", NULL_TIMES_REFUSED),
			   .ranges = json_get_ranges(json, "ranges"),
			   .key_filter = json_get_text(json, "key_filter"),
			   .begin = json_get_int(json, "begin", INSTANT_MIN),
			   .merged_until = json_get_int(json, "merged_until", INSTANT_MIN),
			   .expired_before = json_get_int(json, "expired_before", INSTANT_MIN),
			   .as_of = json_get_int(json, "as_of", INSTANT_MAX),
			   .clock = json_get_int(json, "clock", INSTANT_MAX),
			   .prune_is_unset = json_get_int(json, "prune_is_unset", 0) != 0,
			   .pruned_from = json_get_int(json, "pruned_from", INSTANT_MIN),
			   .watches_values_before = json_get_int(json, "watches_values_before", INSTANT_MIN),
			   .watches_states_before = json_get_int(json, "watches_states_before", INSTANT_MIN),
			   .watches_ties_before = json_get_int(json, "watches_ties_before", INSTANT_MIN),
			   .sums_up = json_get_int(json, "sums_up", 0) != 0,
			   .force = json_get_int(json, "force", 0) != 0,
			   .target_is_empty = json_get_int(json, "target_is_empty", 0) != 0};

	if (json_get_int(json, "prune", 0) != 0)
		job.mode = json_get_int(json, "full_refresh", 0) != 0 ? MODE_FULL_REFRESH : MODE_PRUNE;
	facts_from_json(&job, json);
	return job;
}

/* Writes the outcome for some of the keys, for outcome_add(). */
void
outcome_to_json(const Job *job, const Outcome *outcome, StringInfo json)
{
	json_put_int(json, "rows_read", outcome->seen.rows_read);
	json_put_int(json, "rows_without_time", outcome->seen.rows_without_time);
	json_put_int(json, "newest", outcome->seen.newest);
	json_put_int(json, "newest_past", outcome->seen.newest_past);
	json_put_ints(json, "loaded", outcome->seen.loaded, job->map->source->nparts);
	json_put_text(json, "lost_key", outcome->lost_key);
	json_put_int(json, "lost_at", outcome->lost_at);
	period_tally_to_json(&outcome->periods, json);
	json_put_int(json, "deleted_keys", outcome->deleted_keys);
	json_put_int(json, "voided_from", outcome->voided.start);
	json_put_int(json, "voided_until", outcome->voided.end);
	json_put_text(json, "rewritten_key", outcome->rewrite.key);
	json_put_int(json, "rewritten_at", outcome->rewrite.at);
	json_put_text(json, "rewritten_column", outcome->rewrite.column);
	if (outcome->restated != NULL)
		json_put_ranges(json, "restated", outcome->restated);
	if (outcome->doubted != NULL)
		json_put_ranges(json, "doubted", outcome->doubted);
	json_put_ranges(json, "read", outcome->read);
	if (outcome->seen.days != NULL)
		digests_to_json(outcome->seen.days, job->map->source->nparts, json);
	deliveries_to_json(outcome->deliveries, job->map->source->nparts, json);
	json_put_ints(json, "dump_counts", (const int64 *) outcome->dump_counts,
				  outcome->ndump_counts * (int) (sizeof(DumpCount) / sizeof(int64)));
}

static int
compare_counts(const DumpCount *a, const DumpCount *b)
{
	if (a->series != b->series)
		return a->series < b->series ? -1 : 1;
	return (a->at > b->at) - (a->at < b->at);
}

/* Each process reads past the ranges as far as its own keys need, so the lists can differ. */
void
outcome_add_dump_counts(Outcome *sum, const DumpCount *more, int nmore)
{
	DumpCount *counts = palloc((sum->ndump_counts + nmore + 1) * sizeof(DumpCount));
	int count = 0;
	int old = 0;

	for (const DumpCount *next = more; next < more + nmore; next++)
	{
		while (old < sum->ndump_counts && compare_counts(&sum->dump_counts[old], next) < 0)
			counts[count++] = sum->dump_counts[old++];
		counts[count] = *next;
		if (old < sum->ndump_counts && compare_counts(&sum->dump_counts[old], next) == 0)
		{
			counts[count].alive += sum->dump_counts[old].alive;
			counts[count].deleted += sum->dump_counts[old++].deleted;
		}
		count++;
	}
	while (old < sum->ndump_counts)
		counts[count++] = sum->dump_counts[old++];

	if (sum->dump_counts != NULL)
		pfree(sum->dump_counts);
	sum->dump_counts = counts;
	sum->ndump_counts = count;
}

static void
add_watched(Outcome *sum, Jsonb *json)
{
	Rewrite rewrite = {json_get_text(json, "rewritten_key"), json_get_int(json, "rewritten_at", 0),
					   json_get_text(json, "rewritten_column")};
	const RangeSet *restated = json_get_ranges(json, "restated");
	const RangeSet *doubted = json_get_ranges(json, "doubted");

	if (rewrite.key != NULL && is_first_rewrite(&sum->rewrite, &rewrite))
		sum->rewrite = rewrite;
	sum->restated = sum->restated ? ranges_union(sum->restated, restated) : restated;
	sum->doubted = sum->doubted ? ranges_union(sum->doubted, doubted) : doubted;
}

/* Adds what outcome_to_json() wrote. */
void
outcome_add(const Job *job, Jsonb *json, Outcome *sum)
{
	char *lost_key = json_get_text(json, "lost_key");
	Instant lost_at = json_get_int(json, "lost_at", 0);
	int count;
	int64 *numbers = json_get_ints(json, "loaded", &count);

	period_tally_add(&sum->periods, json);
	sum->seen.rows_read += json_get_int(json, "rows_read", 0);
	sum->seen.rows_without_time += json_get_int(json, "rows_without_time", 0);
	sum->deleted_keys += json_get_int(json, "deleted_keys", 0);
	outcome_add_voided(sum, (TimeRange){json_get_int(json, "voided_from", 0),
										json_get_int(json, "voided_until", 0)});
	sum->seen.newest = Max(sum->seen.newest, json_get_int(json, "newest", INSTANT_MIN));
	sum->seen.newest_past =
		Max(sum->seen.newest_past, json_get_int(json, "newest_past", INSTANT_MIN));
	for (int part = 0; part < Min(count, job->map->source->nparts); part++)
		sum->seen.loaded[part] = Max(sum->seen.loaded[part], numbers[part]);

	if (lost_key != NULL && is_first_loss(sum, lost_key, lost_at))
	{
		sum->lost_key = lost_key;
		sum->lost_at = lost_at;
	}
	add_watched(sum, json);
	sum->read = ranges_union(sum->read, json_get_ranges(json, "read"));
	if (sum->seen.days != NULL)
		digests_add_json(sum->seen.days, job->map->source->nparts, json);
	deliveries_add(sum->deliveries, job->map->source->nparts, job->map->calendar, json);
	numbers = json_get_ints(json, "dump_counts", &count);
	outcome_add_dump_counts(sum, (DumpCount *) numbers,
							count / (int) (sizeof(DumpCount) / sizeof(int64)));
	pfree(numbers);
}
