/*
 * first_dumps.c
 *	  When each of several sources delivered its first dump.
 *
 * A dump that lacks a source is a missed one only from then on. The time is remembered, since a
 * staging table that is emptied for each load cannot tell. When it moves, dumps that were merged as
 * complete become missed ones or the other way round, and the run merges those again.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/ranges.h"
#include "read/source_facts.h"
#include "read/source_filter.h"
#include "strategy/dumps.h"

/* The source's first dump after the job, given the one that is remembered and its oldest row. */
static Instant
first_after_job(const Job *job, int part, Instant remembered, Instant oldest)
{
	if (oldest > remembered && job->mode != MODE_MERGE &&
		ranges_find(job->ranges, remembered) != NULL)
		return oldest;
	if (oldest >= remembered)
		return remembered;
	return Min(remembered, source_oldest(job->map, part, time_condition(job->map, job->ranges)));
}

/* Adds to the job the dumps that a moved time has given another meaning. */
static void
merge_again(Job *job, const RangeSet *now_missed, const RangeSet *now_complete)
{
	RangeSet *both = ranges_union(now_missed, now_complete);
	RangeSet *again = ranges_empty();
	RangeSet *revoked = ranges_empty();
	DumpArray *deliveries;
	const DumpArray *remembered;
	DumpArray dumps;

	if (both->count == 0)
		return;

	/* A dump that has left the source deleted keys too. */
	deliveries = source_find_deliveries(job->map, both);
	remembered = remembered_deliveries(job, now_missed);
	for (int part = 0; part < job->map->source->nparts && dumps_can_be_recalled(job->map); part++)
		dumps_note_all(&deliveries[part], job->map->calendar, &remembered[part]);

	dumps = dumps_combine(job->map, job->first_dumps, deliveries);
	for (const Dump *dump = dumps.dumps; dump < dumps.dumps + dumps.count; dump++)
	{
		if (ranges_find(dump->is_complete ? now_complete : now_missed, dump->at) == NULL)
			continue;
		ranges_add(again, dump->bucket.start, dump->bucket.end);
		if (!dump->is_complete)
			ranges_add(revoked, dump->bucket.start, dump->bucket.end);
	}
	job->asked = job->ranges;
	job->ranges = ranges_union(job->ranges, again);
	job->revoked = revoked;
}

/* What it returns is to be remembered: for each source's label, an instant on the map's clock. */
Jsonb *
plan_first_dumps(Job *job, Jsonb *remembered)
{
	const Source *source = job->map->source;
	Calendar *calendar = job->map->calendar;
	RangeSet *now_missed = ranges_empty();
	RangeSet *now_complete = ranges_empty();
	StringInfo json = json_begin();
	Instant *firsts;

	if (source->nparts == 1 || own_keys_column(job->map) >= 0)
		return NULL;
	job->first_dumps = firsts = palloc(source->nparts * sizeof(Instant));
	for (int part = 0; part < source->nparts; part++)
	{
		const char *label = source->parts[part].label;
		bool is_known = json_get_int(remembered, label, INSTANT_MIN) != INSTANT_MIN;
		Instant oldest = source_oldest(job->map, part, "true");
		Instant old = json_get_int(remembered, label, INSTANT_MAX);
		Instant new = first_after_job(job, part, old, oldest);

		firsts[part] = Min(new, oldest);

		/* With nothing merged after that dump, there will be nothing to mend later. */
		if (oldest != INSTANT_MIN && bucket_of(calendar, oldest).end >= job->merged_until)
			new = firsts[part];

		/* Under a key_filter, the other keys are still to be mended. */
		json_put_int(json, label, is_known && job->key_filter != NULL ? old : new);
		if (remembered != NULL && new != old)
			ranges_add(new < old ? now_missed : now_complete,
					   Max(bucket_of(calendar, Min(old, new)).end, job->expired_before),
					   Min(bucket_of(calendar, Max(old, new)).end, job->merged_until));
	}
	merge_again(job, now_missed, now_complete);
	return json_end(json);
}
