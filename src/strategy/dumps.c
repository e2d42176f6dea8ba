/*
 * dumps.c
 *	  The strategy for a stack of full copies: a key that one lacks is deleted there.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "miscadmin.h"
#include "read/absence.h"
#include "read/source_facts.h"
#include "strategy/strategy.h"

typedef struct DumpState
{
	DumpArray dumps;		  /* in the time that the pass reads */
	const RangeSet *complete; /* the buckets of those that no source missed */
	Absence *absence;
	const RangeSet *limits; /* absence_limits() of the key at hand */
	RangeSet *repeated;		/* the positions of the dumps in which drop_repeats() took its row */
} DumpState;

static inline bool
absence_counts(const DumpState *state, const Dump *dump)
{
	return state->limits == NULL || ranges_find(state->limits, dump->at) != NULL;
}

/* Whether a dump says all there is about the key at hand, its absence too. */
static inline bool
speaks_for_key(const DumpState *state, const Dump *dump)
{
	return dump->is_complete && absence_counts(state, dump);
}

/*
 * Adds the positions of the dumps in some time, and of those up to the next that speaks for the
 * key.
 */
static void
add_positions(const DumpState *state, Instant start, Instant end, RangeSet *positions)
{
	const DumpArray *dumps = &state->dumps;
	int last = dump_position(dumps, end);

	while (last < dumps->count &&
		   (dumps->dumps[last].bucket.start <= end || !speaks_for_key(state, &dumps->dumps[last])))
		last++;
	ranges_add(positions, dump_position(dumps, start), Min(last + 1, dumps->count));
}

/*
 * The positions of the dumps at which a key may be alive, or has something stored. It is absent
 * from the others to no effect, so a key that lived for a week costs a week, however many dumps
 * there are.
 */
static RangeSet *
dumps_that_matter(const Pass *pass, EventArray winners, RowArray stored)
{
	const DumpState *state = pass->state;
	const RangeSet *merged = pass->rules.merged;
	RangeSet *positions = ranges_empty();
	RangeSet *others = ranges_empty();

	if (winners.count > 0)
		add_positions(state, winners.events[0].at, winners.events[winners.count - 1].at, positions);
	if (state->repeated->count > 0)
		add_positions(state, winners.events[0].at,
					  state->dumps.dumps[ranges_hull(state->repeated).end - 1].at, positions);
	for (int i = 0; i < stored.count; i++)
	{
		const PackedRow *row = stored.rows[i].packed;

		add_positions(state, row->at, row->kind == ROW_MARKER ? row->at : Max(row->at, row->until),
					  others);
	}
	for (int i = 0; i < merged->count && stored.count > 0; i++)
		add_positions(state, merged->ranges[i].start, merged->ranges[i].start, others);
	if (others->count > 0)
		positions = ranges_union(positions, others);
	if (state->repeated->count > 0)
		positions = ranges_intersect(
			positions, ranges_holes(state->repeated, (TimeRange){0, state->dumps.count}));
	return positions;
}

/* Whether a row that repeats the dump before can have no effect: on a stored row, or on a value. */
static bool
repeats_only_fold(const Pass *pass)
{
	const ColumnMap *map = pass->map;

	return pass->job->target_is_empty && pass->job->asked == NULL && pass->is_first &&
		   pass->job->counted == NULL && map->tracks && !map->updates && !map->overwrites;
}

/* Takes out the rows that are alone in their dump and repeat the dump before, as most do. */
static void
drop_repeats(const Pass *pass, RowArray *source)
{
	DumpState *state = pass->state;
	const DumpArray *dumps = &state->dumps;
	RangeSet *repeated = ranges_empty();
	const Row *end = source->rows + source->count;
	const PackedRow *before = NULL; /* the only row of the dump before */
	const Row *row = source->rows;
	TimeRange run = {INSTANT_MAX, 0};

	state->repeated = repeated;
	if (row == end || !repeats_only_fold(pass))
		return;

	source->count = 0;
	for (int i = dump_position(dumps, row->packed->at); i < dumps->count && row < end; i++)
	{
		const Row *first = row;
		const PackedRow *only;

		while (row < end && row->packed->at < dumps->dumps[i].bucket.end)
			row++;
		only = row - first == 1 && first->packed->kind == ROW_SOURCE &&
					   first->packed->at >= dumps->dumps[i].bucket.start
				   ? first->packed
				   : NULL;
		if (only != NULL && before != NULL && same_packed_data(only, before))
			run = (TimeRange){Min(run.start, i), i + 1};
		else
		{
			ranges_add(repeated, run.start, run.end);
			run.start = INSTANT_MAX;
			while (first < row)
				source->rows[source->count++] = *first++;
		}
		before = only;
	}
	ranges_add(repeated, run.start, run.end);
	while (row < end)
		source->rows[source->count++] = *row++;
}

/* An EventMaker: adds a deletion for each dump that lacks the key. */
static EventArray
add_deletions(Pass *pass, EventArray winners, RowArray stored)
{
	const DumpState *state = pass->state;
	const RangeSet *positions = dumps_that_matter(pass, winners, stored);
	bool deletes = deletes_missing_keys(pass->map->def);
	size_t room = winners.count;
	EventArray all = {0};
	int next = 0;

	for (int i = 0; i < positions->count; i++)
		room += positions->ranges[i].end - positions->ranges[i].start;
	all.events = palloc_rows(room, sizeof(Event));

	for (const TimeRange *span = positions->ranges; span < positions->ranges + positions->count;
		 span++)
	{
		for (const Dump *dump = state->dumps.dumps + span->start;
			 dump < state->dumps.dumps + span->end; dump++)
		{
			CHECK_FOR_INTERRUPTS();
			while (next < winners.count && winners.events[next].at < dump->bucket.start)
				all.events[all.count++] = winners.events[next++];
			if (next < winners.count && winners.events[next].at < dump->bucket.end)
			{
				all.events[all.count] = winners.events[next++];
				all.events[all.count++].is_complete = dump->is_complete;
			}
			else if (deletes && speaks_for_key(state, dump))
				all.events[all.count++] = (Event){.at = dump->at,
												  .bucket = dump->bucket,
												  .is_deletion = true,
												  .is_complete = true};
		}
	}
	while (next < winners.count)
		all.events[all.count++] = winners.events[next++];
	return all;
}

/* Makes a count for each dump, keeping those of earlier passes, whose dumps are among these. */
static void
begin_counts(DumpArray dumps, Outcome *outcome)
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

/*
 * Counts a final chain for max_delete_fraction: at each dump that it was alive before, or deleted
 * by.
 */
static void
count_chain(const Pass *pass, EventArray events, const Chain *chain)
{
	const DumpState *state = pass->state;
	const DumpArray *dumps = &state->dumps;
	Outcome *outcome = pass->outcome;

	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		if (version->is_marker)
			continue;
		for (int i = dump_position(dumps, version->from);
			 i < dumps->count && dumps->dumps[i].bucket.start <= version->until; i++)
			outcome->dump_counts[i].alive += dumps->dumps[i].bucket.start > version->from &&
											 absence_counts(state, &dumps->dumps[i]);
	}
	for (const Event *event = events.events; event < events.events + events.count; event++)
	{
		int position = event->deletes_anew ? dump_position(dumps, event->at) : dumps->count;

		if (position < dumps->count)
			outcome->dump_counts[position].deleted++;
	}
}

static void
read_source(Pass *pass, SourceScan *scan, Grouper *grouper)
{
	const Job *job = pass->job;
	DumpState *state = pass->state = palloc0(sizeof(DumpState));
	DumpArray *dumps = &state->dumps;
	RangeSet *dumped = ranges_empty();

	/* A scan that leaves no row out finds the dumps by the way. */
	if (pass->is_first && job->key_filter == NULL)
		scan->dumps = palloc0(pass->map->source->nparts * sizeof(DumpArray));
	scan_source(scan, grouper);

	if (job->dumps != NULL)
		*dumps = dumps_within(job->dumps, pass->rules.read);
	else if (scan->dumps != NULL)
		*dumps = dumps_combine(job->map, job->first_dumps, scan->dumps);
	else
		*dumps = source_find_dumps(job->map, job->first_dumps, pass->rules.read);
	begin_counts(*dumps, pass->outcome);

	for (const Dump *dump = dumps->dumps; dump < dumps->dumps + dumps->count; dump++)
	{
		if (dump->is_complete)
			ranges_add(dumped, dump->bucket.start, dump->bucket.end);
		/* Under a key_filter, a dump may have events but no row that is read. */
		if (pass->is_first)
			pass->outcome->seen.newest = Max(pass->outcome->seen.newest, dump->at);
	}
	pass->rules.dumped = state->complete = dumped;
	state->absence = absence_read(pass->map, pass->buckets, pass->rules.read);
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	DumpState *state = pass->state;
	EventArray events;

	state->limits = absence_limits(state->absence, group->key);
	if (state->limits != NULL)
		pass->rules.dumped = ranges_intersect(state->complete, state->limits);
	drop_repeats(pass, &group->source);
	if (!replay_key(pass, group, add_deletions, &events, chain))
		return false;
	if (!chain->needs_more)
		count_chain(pass, events, chain);
	return true;
}

/* A later pass can read as far as merged_until. */
static void
gather_facts(Job *job)
{
	TimeRange range = ranges_hull(job->ranges);
	DumpArray *dumps;

	if (job->dumps != NULL)
		return;
	job->dumps = dumps = palloc(sizeof(DumpArray));
	*dumps = source_find_dumps(job->map, job->first_dumps,
							   ranges_of(range.start, Max(range.end, job->merged_until)));
}

const Strategy dumps_strategy = {
	.traits = {.name = "dumps", .has_ranges = true, .lists_all_keys = true, .repeats_rows = true},
	.runs = &range_runs,
	.complete_job = plan_first_dumps,
	.read_source = read_source,
	.build_chain = build_chain,
	.gather_facts = gather_facts};
