/*
 * dumps.c
 *	  The strategy for a stack of full copies: a key that one lacks is deleted there.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "job/job_json.h"
#include "miscadmin.h"
#include "read/absence.h"
#include "read/source_facts.h"
#include "strategy/dumps.h"

/* What a pass keeps for a DumpSeries. */
typedef struct SeriesState
{
	DumpArray dumps;
	RangeSet *complete; /* the buckets of those that no source lacks */
	DumpCount **counts; /* in the outcome, for each dump */
} SeriesState;

typedef struct DumpState
{
	List *all;			 /* the DumpSeries, in the time that the pass reads */
	SeriesState *series; /* for each of those, and an empty one for keys of no listed source */
	Absence *absence;

	/* Of the key at hand. */
	DumpArray dumps;
	DumpCount **counts;
	const RangeSet *limits; /* see absence_limits() */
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
	return dump->recall == RECALL_EXACT || dump->recall == RECALL_GUESS ||
		   (dump->is_complete && absence_counts(state, dump));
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

/* An EventMaker: adds a deletion for each dump that lacks the key, and recalls those that are gone.
 */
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
			else if (dump->recall != RECALL_NONE)
				all.count += recall_event(pass->map, dump, &stored, &all.events[all.count]);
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

/* Adds a count for each dump to those of earlier passes, and finds it. */
static void
begin_counts(DumpState *state, Outcome *outcome)
{
	int nseries = list_length(state->all);
	DumpCount *count;

	for (int i = 0; i < nseries; i++)
	{
		const DumpArray *dumps = &state->series[i].dumps;
		DumpCount *more = palloc((dumps->count + 1) * sizeof(DumpCount));

		for (int j = 0; j < dumps->count; j++)
			more[j] = (DumpCount){.series = i, .at = dumps->dumps[j].at};
		outcome_add_dump_counts(outcome, more, dumps->count);
		pfree(more);
	}

	count = outcome->dump_counts;
	for (int i = 0; i < nseries; i++)
	{
		SeriesState *series = &state->series[i];

		series->counts = palloc((series->dumps.count + 1) * sizeof(DumpCount *));
		for (int j = 0; j < series->dumps.count; j++)
		{
			while (count->series != i || count->at != series->dumps.dumps[j].at)
				count++;
			series->counts[j] = count;
		}
	}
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

	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		if (version->is_marker)
			continue;
		for (int i = dump_position(dumps, version->from);
			 i < dumps->count && dumps->dumps[i].bucket.start <= version->until; i++)
			state->counts[i]->alive += dumps->dumps[i].bucket.start > version->from &&
									   absence_counts(state, &dumps->dumps[i]);
	}
	for (const Event *event = events.events; event < events.events + events.count; event++)
	{
		int position = event->deletes_anew ? dump_position(dumps, event->at) : dumps->count;

		if (position < dumps->count)
			state->counts[position]->deleted++;
	}
}

/* Takes the dumps of each series that lie in the time that a pass reads. */
static void
begin_series(Pass *pass, DumpState *state)
{
	int nseries = list_length(state->all);

	state->series = palloc0((nseries + 1) * sizeof(SeriesState));
	for (int i = 0; i <= nseries; i++)
	{
		SeriesState *series = &state->series[i];

		series->complete = ranges_empty();
		if (i < nseries)
			series->dumps =
				dumps_within(&((DumpSeries *) list_nth(state->all, i))->dumps, pass->rules.read);
		for (int j = 0; j < series->dumps.count; j++)
		{
			const Dump *dump = &series->dumps.dumps[j];

			if (dump->is_complete)
				ranges_add(series->complete, dump->bucket.start, dump->bucket.end);
			/* Under a key_filter, a dump may have events but no row that is read. */
			if (pass->is_first && dump->at >= pass->job->merged_until)
				pass->outcome->seen.newest = Max(pass->outcome->seen.newest, dump->at);
		}
	}
}

static void
read_source(Pass *pass, SourceScan *scan, Grouper *grouper)
{
	const Job *job = pass->job;
	const ColumnMap *map = pass->map;
	DumpState *state = pass->state = palloc0(sizeof(DumpState));
	DumpArray *deliveries = NULL;

	/* A scan that leaves no row out finds the dumps by the way. */
	if (pass->is_first && job->key_filter == NULL)
		deliveries = scan->dumps = palloc0(map->source->nparts * sizeof(DumpArray));
	scan_source(scan, grouper);
	if (deliveries == NULL && job->dumps == NIL)
		deliveries = source_find_deliveries(map, pass->rules.read);
	if (pass->is_first && deliveries != NULL)
		pass->outcome->deliveries = deliveries;

	state->all = job->dumps ? job->dumps : find_dump_series(job, deliveries, pass->rules.read);
	begin_series(pass, state);
	begin_counts(state, pass->outcome);
	state->absence = absence_read(map, pass->buckets, pass->rules.read);
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	DumpState *state = pass->state;
	const SeriesState *series = &state->series[series_of_key(pass->map, state->all, group->key)];
	EventArray events;

	state->dumps = series->dumps;
	state->counts = series->counts;
	state->limits = absence_limits(state->absence, group->key);
	pass->rules.dumped =
		state->limits ? ranges_intersect(series->complete, state->limits) : series->complete;
	drop_repeats(pass, &group->source);
	if (!replay_key(pass, group, add_deletions, &events, chain))
		return false;
	if (chain->needs_more)
		return true;
	if (pass->job->purpose == PURPOSE_WRITE)
		refuse_doubtful_recall(pass->map, group->key, &state->dumps, events);
	count_chain(pass, events, chain);
	return true;
}

/* A later pass can read as far as merged_until. */
static void
gather_facts(Job *job)
{
	TimeRange range = ranges_hull(job->ranges);
	RangeSet *reach = ranges_of(range.start, Max(range.end, job->merged_until));
	DumpArray *deliveries;

	if (job->dumps != NIL)
		return;
	deliveries = source_find_deliveries(job->map, reach);
	job->dumps = find_dump_series(job, deliveries, reach);

	/* Shards commit separately, so finish_job() would be too late. */
	if (job->purpose == PURPOSE_WRITE)
		check_one_dump_a_day(job, deliveries);
}

static Jsonb *
complete_job(Job *job, State *state)
{
	Jsonb *first_dumps;

	job->remembered_dumps = dump_memory_open(job, state);
	first_dumps = plan_first_dumps(job, state->first_dumps);
	if (dumps_can_be_recalled(job->map))
		job->guessed_dumps = guess_old_dumps(job);
	check_quiet_sources(job, state);
	return first_dumps;
}

static Jsonb *
finish_job(const Job *job, const Outcome *outcome)
{
	if (job->merged_until == INSTANT_MIN && outcome->seen.newest == INSTANT_MIN)
		return NULL;
	check_one_dump_a_day(job, outcome->deliveries);
	return remember_dumps(job, outcome->deliveries);
}

const Strategy dumps_strategy = {.traits = {.name = "dumps",
											.has_ranges = true,
											.lists_all_keys = true,
											.repeats_rows = true,
											.has_blank_rows = true},
								 .runs = &range_runs,
								 .complete_job = complete_job,
								 .read_source = read_source,
								 .build_chain = build_chain,
								 .gather_facts = gather_facts,
								 .finish_job = finish_job};
