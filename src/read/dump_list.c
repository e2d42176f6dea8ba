/*
 * dump_list.c
 *	  Lists of dumps: the buckets in which a source has rows, or had them.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/ranges.h"
#include "read/dump_list.h"

/* The position of the first dump that ends after an instant. */
int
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

/* The dump whose bucket holds an instant, or NULL. */
Dump *
dump_at(const DumpArray *dumps, Instant at)
{
	int position = dump_position(dumps, at);

	if (position == dumps->count || dumps->dumps[position].bucket.start > at)
		return NULL;
	return &dumps->dumps[position];
}

/* Notes that there is a row at an instant. The dump that it returns moves with the next call. */
Dump *
dumps_note(DumpArray *dumps, Calendar *calendar, Instant at)
{
	Dump *dump = dump_at(dumps, at);
	int position;

	if (dump != NULL)
	{
		dump->first = Min(dump->first, at);
		dump->at = Max(dump->at, at);
		return dump;
	}
	if (dumps->count == dumps->capacity)
	{
		dumps->capacity = Max(dumps->capacity * 2, 16);
		dumps->dumps = dumps->dumps ? repalloc(dumps->dumps, dumps->capacity * sizeof(Dump))
									: palloc(dumps->capacity * sizeof(Dump));
	}
	position = dump_position(dumps, at);
	dump = &dumps->dumps[position];
	memmove(dump + 1, dump, (dumps->count++ - position) * sizeof(Dump));
	*dump = (Dump){bucket_of(calendar, at), at, at, true, RECALL_NONE};
	return dump;
}

/* Notes the instants of some more dumps. */
void
dumps_note_all(DumpArray *dumps, Calendar *calendar, const DumpArray *more)
{
	for (int i = 0; i < more->count; i++)
	{
		dumps_note(dumps, calendar, more->dumps[i].first);
		dumps_note(dumps, calendar, more->dumps[i].at);
	}
}

/* A copy of the dumps that lie in some ranges. */
DumpArray
dumps_within(const DumpArray *dumps, const RangeSet *ranges)
{
	DumpArray within = {palloc((dumps->count + 1) * sizeof(Dump)), 0, dumps->count + 1};

	for (int i = 0; i < dumps->count; i++)
	{
		if (ranges_find(ranges, dumps->dumps[i].at) != NULL)
			within.dumps[within.count++] = dumps->dumps[i];
	}
	return within;
}

/* The time that some dumps stand for. */
RangeSet *
dumps_buckets(const DumpArray *dumps)
{
	RangeSet *buckets = ranges_empty();

	for (int i = 0; i < dumps->count; i++)
		ranges_add(buckets, dumps->dumps[i].bucket.start, dumps->dumps[i].bucket.end);
	return buckets;
}

/* A series in memory of its own. */
DumpSeries *
dump_series_create(const char *label, DumpArray dumps)
{
	DumpSeries *series = palloc(sizeof(DumpSeries));

	*series = (DumpSeries){label, dumps};
	return series;
}

/* Each dump is its instant, and a number that has is_complete in its lowest bit and then recall. */
static void
put_dumps(StringInfo json, const char *name, const DumpArray *dumps)
{
	int64 *numbers = palloc((dumps->count + 1) * sizeof(int64) * 2);
	int count = 0;

	for (int i = 0; i < dumps->count; i++)
	{
		numbers[count++] = dumps->dumps[i].at;
		numbers[count++] = (dumps->dumps[i].recall << 1) | dumps->dumps[i].is_complete;
	}
	json_put_ints(json, name, numbers, count);
}

/* Anyone can send a shard a job, so this takes no order for granted. */
static DumpArray
get_dumps(Jsonb *json, const char *name, Calendar *calendar)
{
	DumpArray dumps = {0};
	int count;
	const int64 *numbers = json_get_ints(json, name, &count);

	for (int i = 0; i + 1 < count; i += 2)
	{
		Dump *dump;

		if (!IS_VALID_TIMESTAMP(numbers[i]))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the job for a shard has no valid \"%s\"", "dumps"),
					errhint("All servers must have the same version of scd2."));
		dump = dumps_note(&dumps, calendar, numbers[i]);
		dump->is_complete = (numbers[i + 1] & 1) != 0;
		dump->recall = (Recall) Min((uint64) numbers[i + 1] >> 1, RECALL_STARTS);
	}
	return dumps;
}

/* Writes the one series for all keys as "dumps", or those of the sources as "own_dumps". */
void
dump_series_to_json(List *all, StringInfo json)
{
	const DumpSeries *first = linitial(all);
	StringInfo own = json_begin();
	ListCell *cell;

	if (first->label == NULL)
	{
		put_dumps(json, "dumps", &first->dumps);
		return;
	}
	foreach(cell, all)
	{
		const DumpSeries *series = lfirst(cell);

		put_dumps(own, series->label, &series->dumps);
	}
	json_put_object(json, "own_dumps", json_end(own));
}

/* Reads what dump_series_to_json() wrote. The result is NIL if there is nothing. */
List *
dump_series_from_json(Jsonb *json, Calendar *calendar)
{
	Jsonb *own = json_get_object(json, "own_dumps");
	List *all = NIL;
	ListCell *cell;

	if (json_get_object(json, "dumps") != NULL)
		return list_make1(dump_series_create(NULL, get_dumps(json, "dumps", calendar)));
	foreach(cell, json_names(own))
		all =
			lappend(all, dump_series_create(lfirst(cell), get_dumps(own, lfirst(cell), calendar)));
	return all;
}

/* Writes the dumps that were met in each part of a source. */
void
deliveries_to_json(const DumpArray *parts, int nparts, StringInfo json)
{
	for (int part = 0; part < nparts; part++)
	{
		int64 *instants = palloc((parts[part].count + 1) * sizeof(int64) * 2);
		int count = 0;

		for (int i = 0; i < parts[part].count; i++)
		{
			instants[count++] = parts[part].dumps[i].first;
			instants[count++] = parts[part].dumps[i].at;
		}
		if (count > 0)
			json_put_ints(json, psprintf("delivered_%d", part), instants, count);
	}
}

/* Adds what deliveries_to_json() wrote. */
void
deliveries_add(DumpArray *parts, int nparts, Calendar *calendar, Jsonb *json)
{
	for (int part = 0; part < nparts; part++)
	{
		int count;
		const int64 *instants = json_get_ints(json, psprintf("delivered_%d", part), &count);

		for (int i = 0; i < count; i++)
			dumps_note(&parts[part], calendar, instants[i]);
	}
}
