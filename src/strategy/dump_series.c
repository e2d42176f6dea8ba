/*
 * dump_series.c
 *	  Which dumps speak for a key: those that the source has, and those that have left it.
 *
 * Several sources make one dump between them, unless the key says which source a row is from. Then
 * each has a series of its own.
 */
#include "postgres.h"

#include "base/query.h"
#include "read/source_facts.h"
#include "strategy/dumps.h"

/* The parts of the source whose dumps make a series, and what is known of those. */
typedef struct Parts
{
	const DumpArray *present;
	const DumpArray *remembered;
	int count;
} Parts;

/* The position in the key of the column that names a row's source, or -1. */
int
own_keys_column(const ColumnMap *map)
{
	const char *name = map->def->meta[META_SOURCE];

	for (int i = 0; i < map->nkeys && name != NULL; i++)
	{
		if (strcmp(map->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

/* Whether a part once had rows in a dump's bucket, and has none now. */
static bool
has_lost_a_part(Parts parts, const Dump *dump)
{
	for (int i = 0; i < parts.count; i++)
	{
		if (dump_at(&parts.remembered[i], dump->at) && !dump_at(&parts.present[i], dump->at))
			return true;
	}
	return false;
}

/* Where a doubt is no reason to refuse a job, it goes by what the target shows. */
static bool
refuses_doubts(const Job *job)
{
	return !job->force && job->purpose == PURPOSE_WRITE &&
		   !option_is_given(job->map->def, OPTION_LOOKBACK);
}

static void
add_gone_dump(const Job *job, DumpArray *dumps, Instant at, Recall recall)
{
	Dump *dump = dumps_note(dumps, job->map->calendar, at);

	dump->is_complete = false;
	if (!dumps_can_be_recalled(job->map))
		dump->recall = RECALL_STARTS;
	else if (refuses_doubts(job))
		dump->recall = recall;
	else
		dump->recall = recall == RECALL_PARTIAL ? RECALL_STARTS : RECALL_EXACT;
}

/*
 * Drops the dumps that have left the source and can change nothing. After the first one that is
 * recalled, a key's new chain agrees with the stored one until the job disturbs it again.
 */
static void
drop_idle_dumps(DumpArray *dumps, const RangeSet *disturbed)
{
	RangeSet *calm = ranges_holes(disturbed, (TimeRange){INSTANT_MIN, INSTANT_MAX});
	Instant agrees_from = INSTANT_MIN;
	int count = 0;

	for (int i = 0; i < dumps->count; i++)
	{
		Dump dump = dumps->dumps[i];

		if (ranges_cover(calm, agrees_from, dump.bucket.end))
			continue;
		if (dump.recall == RECALL_EXACT || dump.recall == RECALL_GUESS)
			agrees_from = dump.bucket.end;
		dumps->dumps[count++] = dump;
	}
	dumps->count = count;
}

/* The source's dumps of one series, with those that were merged and have left it. */
static DumpArray
with_gone_dumps(const Job *job, Parts parts, const DumpArray *present, const DumpArray *remembered,
				const DumpArray *guessed)
{
	DumpArray all = dumps_within(present, ranges_of(INSTANT_MIN, INSTANT_MAX));
	RangeSet *disturbed = ranges_union(dumps_buckets(present), pruned_time(job));

	for (int i = 0; i < remembered->count; i++)
	{
		const Dump *dump = &remembered->dumps[i];
		const Dump *rest = dump_at(present, dump->at);

		if (rest == NULL)
			add_gone_dump(job, &all, dump->at, dump->is_complete ? RECALL_EXACT : RECALL_PARTIAL);
		else if (!rest->is_complete && has_lost_a_part(parts, dump))
			add_gone_dump(job, &all, dump->at, RECALL_PARTIAL);
	}
	for (int i = 0; i < guessed->count; i++)
		add_gone_dump(job, &all, guessed->dumps[i].at, RECALL_GUESS);

	if (job->revoked != NULL)
		disturbed = ranges_union(disturbed, job->revoked);
	drop_idle_dumps(&all, disturbed);
	return all;
}

/* The part of some ranges in which dumps that have left the source still count. */
static RangeSet *
recalled_ranges(const Job *job, const RangeSet *ranges)
{
	return ranges_intersect(
		ranges, ranges_holes(pruned_time(job), (TimeRange){job->expired_before, INSTANT_MAX}));
}

/* The job's guessed dumps in some ranges, less those of which more is known. */
static DumpArray
guessed_dumps(const Job *job, Parts parts, const RangeSet *ranges)
{
	DumpArray guessed = {0};

	for (int i = 0; job->guessed_dumps != NULL && i < job->guessed_dumps->count; i++)
	{
		Instant at = job->guessed_dumps->ranges[i].start;
		bool is_known = false;

		for (int part = 0; part < parts.count; part++)
			is_known |= dump_at(&parts.present[part], at) || dump_at(&parts.remembered[part], at);
		if (!is_known && ranges_find(ranges, at) != NULL)
			dumps_note(&guessed, job->map->calendar, at);
	}
	return guessed;
}

/* The DumpSeries of a job in some ranges, given the source's deliveries there. */
List *
find_dump_series(const Job *job, const DumpArray *deliveries, const RangeSet *ranges)
{
	const ColumnMap *map = job->map;
	int nparts = map->source->nparts;
	RangeSet *recalled = recalled_ranges(job, ranges);
	Parts parts = {deliveries, remembered_deliveries(job, recalled), nparts};
	DumpArray guessed = guessed_dumps(job, parts, recalled);
	List *all = NIL;

	if (own_keys_column(map) < 0)
	{
		DumpArray present = dumps_combine(map, job->first_dumps, deliveries);
		DumpArray remembered = dumps_combine(map, job->first_dumps, parts.remembered);

		/* A source that has been renamed or taken off the list still made its dumps. */
		dumps_note_all(&remembered, map->calendar, &parts.remembered[nparts]);
		return list_make1(
			dump_series_create(NULL, with_gone_dumps(job, parts, &present, &remembered, &guessed)));
	}

	for (int part = 0; part < nparts; part++)
	{
		Parts own = {&parts.present[part], &parts.remembered[part], 1};
		DumpArray dumps = with_gone_dumps(job, own, own.present, own.remembered, &guessed);

		all = lappend(all, dump_series_create(map->source->parts[part].label, dumps));
	}
	return all;
}

/* The position of the series that speaks for a key, or the number of series if none does. */
int
series_of_key(const ColumnMap *map, List *all, const PackedKey *key)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	const char *label;
	ListCell *cell;
	int column;

	if (((const DumpSeries *) linitial(all))->label == NULL)
		return 0;
	column = own_keys_column(map);
	unpack_key(map, key, values, nulls);
	if (column < 0 || nulls[column])
		return list_length(all);

	label = value_text(map->columns[column].type.type, values[column]);
	foreach(cell, all)
	{
		if (strcmp(((const DumpSeries *) lfirst(cell))->label, label) == 0)
			return foreach_current_index(cell);
	}
	return list_length(all);
}
