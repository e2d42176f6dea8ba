/*
 * dumps.c
 *	  The events of a stack of full copies: a key that one lacks is deleted there.
 */
#include "postgres.h"

#include "engine/strategies.h"
#include "engine/survey.h"
#include "miscadmin.h"

/* The position of the first dump that ends after an instant. */
static int
dump_position(const DumpArray *dumps, Instant at)
{
	int low = 0;
	int high = dumps->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (dumps->dumps[middle].bucket.end <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Notes that there is a row at an instant. */
void
dumps_note(DumpArray *dumps, Calendar *calendar, Instant at)
{
	int position = dump_position(dumps, at);

	if (position < dumps->count && dumps->dumps[position].bucket.start <= at)
	{
		dumps->dumps[position].at = Max(dumps->dumps[position].at, at);
		return;
	}
	if (dumps->count == dumps->capacity)
	{
		dumps->capacity = Max(dumps->capacity * 2, 16);
		dumps->dumps = dumps->dumps ? repalloc(dumps->dumps, dumps->capacity * sizeof(Dump))
									: palloc(dumps->capacity * sizeof(Dump));
	}
	memmove(&dumps->dumps[position + 1], &dumps->dumps[position],
			(dumps->count++ - position) * sizeof(Dump));
	dumps->dumps[position] = (Dump){bucket_of(calendar, at), at, true};
}

/* Joins the dumps of the source's parts. One is incomplete if a part with earlier rows lacks it. */
DumpArray
dumps_combine(const Layout *layout, const DumpArray *parts)
{
	int nparts = layout->source->nparts;
	DumpArray all = {0};

	if (nparts == 1)
		return parts[0];
	for (const DumpArray *part = parts; part < parts + nparts; part++)
	{
		for (int i = 0; i < part->count; i++)
			dumps_note(&all, layout->calendar, part->dumps[i].at);
	}

	for (int part = 0; part < nparts; part++)
	{
		Instant oldest = survey_oldest(layout, part, "true");

		for (int i = 0; i < all.count; i++)
		{
			TimeRange bucket = all.dumps[i].bucket;
			int own = dump_position(&parts[part], bucket.start);

			if (oldest < bucket.start &&
				(own == parts[part].count || parts[part].dumps[own].at >= bucket.end))
				all.dumps[i].is_complete = false;
		}
	}
	return all;
}

DumpArray
dumps_within(const DumpArray *dumps, const RangeSet *ranges)
{
	DumpArray within = {palloc((dumps->count + 1) * sizeof(Dump)), 0};

	for (int i = 0; i < dumps->count; i++)
	{
		if (ranges_find(ranges, dumps->dumps[i].at) != NULL)
			within.dumps[within.count++] = dumps->dumps[i];
	}
	return within;
}

EventArray
dumps_events(const Layout *layout, DumpArray dumps, EventArray winners)
{
	EventArray all = {palloc_rows(dumps.count + winners.count, sizeof(Event)), 0};
	bool deletes = deletes_missing_keys(layout->def);
	int next = 0;

	for (const Dump *dump = dumps.dumps; dump < dumps.dumps + dumps.count; dump++)
	{
		CHECK_FOR_INTERRUPTS();
		while (next < winners.count && winners.events[next].at < dump->bucket.start)
			all.events[all.count++] = winners.events[next++];

		if (next < winners.count && winners.events[next].at < dump->bucket.end)
		{
			all.events[all.count] = winners.events[next++];
			all.events[all.count++].is_complete = dump->is_complete;
		}
		else if (dump->is_complete && deletes)
			all.events[all.count++] = (Event){
				.at = dump->at, .bucket = dump->bucket, .is_deletion = true, .is_complete = true};
	}
	while (next < winners.count)
		all.events[all.count++] = winners.events[next++];
	return all;
}

/* Makes a count for each dump, keeping those of earlier passes, whose dumps are among these. */
void
dumps_begin_counts(DumpArray dumps, Outcome *outcome)
{
	DumpCount *counts = palloc0((dumps.count + 1) * sizeof(DumpCount));
	int earlier = 0;

	for (int i = 0; i < dumps.count; i++)
	{
		if (earlier < outcome->ndump_counts &&
			outcome->dump_counts[earlier].at == dumps.dumps[i].at)
			counts[i] = outcome->dump_counts[earlier++];
		counts[i].at = dumps.dumps[i].at;
	}
	outcome->dump_counts = counts;
	outcome->ndump_counts = dumps.count;
}

/* Whether the key is alive just before an instant. Successive calls must go forward in time. */
static bool
is_alive_before(const Chain *chain, int *position, Instant at)
{
	const Version *version;

	while (*position < chain->count && chain->versions[*position].until < at)
		(*position)++;
	version = &chain->versions[*position];
	return *position < chain->count && version->from < at && !version->is_marker;
}

/* Counts a finished chain for max_delete_fraction. "end" is that of the job's ranges. */
void
dumps_count(DumpArray dumps, EventArray events, const Chain *chain, Instant end, Outcome *outcome)
{
	int version = 0;
	int event = 0;

	for (int i = 0; i < dumps.count; i++)
	{
		TimeRange bucket = dumps.dumps[i].bucket;

		outcome->dump_counts[i].alive += is_alive_before(chain, &version, bucket.start);
		for (; event < events.count && events.events[event].at < bucket.end; event++)
			outcome->dump_counts[i].deleted += events.events[event].deletes_anew;
	}
	version = 0;
	outcome->alive_at_end += is_alive_before(chain, &version, end);
}
