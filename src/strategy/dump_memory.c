/*
 * dump_memory.c
 *	  Remembers the instant of each dump that was merged for all keys.
 *
 * A staging table that is emptied for each load cannot tell which dumps there were. The state's
 * member "dumps" can:
 *
 * 	sources			For each source's label, its dumps' instants on the map's clock. They are pairs
 * 					of a distance from the instant before (at first, from 0) and how often it
 * 					repeats, so regular dumps take four numbers, however many they are.
 * 	known_from		Before this, the target has history whose dumps were never noted: that of an
 * 					earlier release, of another strategy, or adopted. It is missing if there is
 *none.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "miscadmin.h"
#include "strategy/dumps.h"

typedef struct GuessReader
{
	Oid type;
	RangeSet *instants;
} GuessReader;

/* A source's remembered instants, each as a range of one microsecond. */
static RangeSet *
read_instants(Jsonb *sources, const char *label)
{
	RangeSet *instants = ranges_empty();
	int count;
	const int64 *pairs = json_get_ints(sources, label, &count);
	Instant at = 0;

	for (int i = 0; i + 1 < count; i += 2)
	{
		for (int64 left = pairs[i + 1]; left > 0; left--)
		{
			CHECK_FOR_INTERRUPTS();
			at = instant_add(at, pairs[i]);
			ranges_add(instants, at, instant_add(at, 1));
		}
	}
	return instants;
}

static void
write_instants(StringInfo sources, const char *label, const RangeSet *instants)
{
	int64 *pairs;
	int64 room = 0;
	int count = 0;
	Instant before = 0;

	for (int i = 0; i < instants->count; i++)
		room += instants->ranges[i].end - instants->ranges[i].start;
	if (room == 0)
		return;

	pairs = palloc(room * 2 * sizeof(int64));
	for (int i = 0; i < instants->count; i++)
	{
		for (Instant at = instants->ranges[i].start; at < instants->ranges[i].end; before = at++)
		{
			if (count == 0 || pairs[count - 2] != at - before)
			{
				pairs[count++] = at - before;
				pairs[count++] = 0;
			}
			pairs[count - 1]++;
		}
	}
	json_put_ints(sources, label, pairs, count);
}

static void
note_instants(DumpArray *dumps, Calendar *calendar, const RangeSet *instants)
{
	for (int i = 0; i < instants->count; i++)
	{
		for (Instant at = instants->ranges[i].start; at < instants->ranges[i].end; at++)
			dumps_note(dumps, calendar, at);
	}
}

/* The position of a listed source, or the number of those for any other. */
static int
part_with_label(const Source *source, const char *label)
{
	int part = 0;

	while (part < source->nparts && strcmp(source->parts[part].label, label) != 0)
		part++;
	return part;
}

/* What a job is to go by. Rows that were copied into a new target have no horizon yet. */
Jsonb *
dump_memory_open(const Job *job, const State *state)
{
	StringInfo json = json_begin();

	if (!job->target_is_empty && !state->has_rows)
		json_put_int(json, "known_from", INSTANT_MAX);
	else if (state->dumps != NULL)
		return state->dumps;
	else if (!job->target_is_empty)
		json_put_int(json, "known_from", job->merged_until);
	return json_end(json);
}

/* Whether it is certain that no run has merged a source's dump in a bucket. */
bool
dump_is_new(const Job *job, const State *state, int part, TimeRange bucket)
{
	Jsonb *memory = dump_memory_open(job, state);
	RangeSet *instants =
		read_instants(json_get_object(memory, "sources"), job->map->source->parts[part].label);

	return bucket.start >= json_get_int(memory, "known_from", INSTANT_MIN) &&
		   ranges_intersect(instants, ranges_of(bucket.start, bucket.end))->count == 0;
}

/* The instant from which on all merged dumps are remembered. */
Instant
dumps_known_from(const Job *job)
{
	return json_get_int(job->remembered_dumps, "known_from", INSTANT_MIN);
}

/*
 * The deliveries that earlier runs merged in some ranges. One more element, after those of the
 * parts, has the dumps of sources that are no longer listed.
 */
DumpArray *
remembered_deliveries(const Job *job, const RangeSet *ranges)
{
	const Source *source = job->map->source;
	Jsonb *sources = json_get_object(job->remembered_dumps, "sources");
	DumpArray *deliveries = palloc0((source->nparts + 1) * sizeof(DumpArray));
	ListCell *cell;

	foreach(cell, json_names(sources))
		note_instants(&deliveries[part_with_label(source, lfirst(cell))], job->map->calendar,
					  ranges_intersect(read_instants(sources, lfirst(cell)), ranges));
	return deliveries;
}

static void
read_guess(void *arg, TupleTableSlot *slot)
{
	GuessReader *reader = arg;
	Instant at = instant_from_datum(reader->type, slot->tts_values[0]);

	ranges_add(reader->instants, at, at + 1);
}

/*
 * Instants of dumps that the target shows, from a job's start to where dumps are remembered: its
 * events, and the last bucket that was merged. A dump that changed nothing left no trace.
 */
RangeSet *
guess_old_dumps(const Job *job)
{
	const ColumnMap *map = job->map;
	const char *target = relation_sql(map->target);
	Oid type = map->calendar->type;
	GuessReader reader = {type, ranges_empty()};
	Instant start = ranges_hull(job->ranges).start;
	Instant end = dumps_known_from(job);
	Instant last;

	if (job->ranges->count == 0 || end <= start)
		return NULL;
	last = end == INSTANT_MAX ? end : bucket_of(map->calendar, end - 1).start;
	if (last <= start)
		return NULL;

	query_each(psprintf("SELECT at FROM (SELECT %s FROM %s source UNION SELECT %s FROM %s source)"
						" events (at) WHERE at OPERATOR(pg_catalog.>) %s"
						" AND at OPERATOR(pg_catalog.<) %s ORDER BY at",
						stored_form_event_sql(&map->form, map->target, "source"), target,
						stored_form_end_sql(&map->form, "source"), target, instant_sql(type, start),
						instant_sql(type, end)),
			   read_guess, &reader);
	ranges_add(reader.instants, last, instant_add(last, 1));
	return reader.instants;
}

/*
 * The member "dumps" after a job has been written. Under a
 * key_filter nothing is learnt or forgotten, since the other keys stay as they were.
 */
Jsonb *
remember_dumps(const Job *job, const DumpArray *deliveries)
{
	const Source *source = job->map->source;
	Jsonb *before = json_get_object(job->remembered_dumps, "sources");
	RangeSet *forgotten = ranges_of(INSTANT_MIN, job->expired_before);
	Instant known_from = Min(dumps_known_from(job), job->merged_until);
	List *labels = json_names(before);
	StringInfo sources = json_begin();
	StringInfo json = json_begin();
	ListCell *cell;

	if (job->key_filter == NULL)
		forgotten = ranges_union(forgotten, pruned_time(job));
	for (int part = 0; part < source->nparts; part++)
	{
		if (!name_in(labels, source->parts[part].label))
			labels = lappend(labels, source->parts[part].label);
	}

	foreach(cell, labels)
	{
		int part = part_with_label(source, lfirst(cell));
		DumpArray merged = {0};
		RangeSet *added = ranges_empty();
		RangeSet *kept;

		if (part < source->nparts && job->key_filter == NULL)
			merged = dumps_within(&deliveries[part], job->ranges);
		for (int i = 0; i < merged.count; i++)
			ranges_add(added, merged.dumps[i].at, merged.dumps[i].at + 1);
		kept = ranges_holes(ranges_union(forgotten, dumps_buckets(&merged)),
							(TimeRange){INSTANT_MIN, INSTANT_MAX});
		kept = ranges_intersect(read_instants(before, lfirst(cell)), kept);
		write_instants(sources, lfirst(cell), ranges_union(kept, added));
	}

	json_put_object(json, "sources", json_end(sources));
	if (!ranges_cover(forgotten, job->begin, known_from))
		json_put_int(json, "known_from", known_from);
	return json_end(json);
}
