/*
 * dumps.c
 *	  The strategy for a stack of full copies: a key that one lacks is deleted there.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "read/source_facts.h"
#include "strategy/strategy.h"
#include "utils/guc.h"

/* An EventMaker. The pass's state is the DumpArray of the time that it reads. */
static EventArray
add_deletions(Pass *pass, const KeyGroup *group, EventArray winners, RowArray stored)
{
	DumpArray dumps = *(DumpArray *) pass->state;
	EventArray all = {palloc_rows(dumps.count + winners.count, sizeof(Event)), 0};
	bool deletes = deletes_missing_keys(pass->map->def);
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
static void
count_chain(DumpArray dumps, EventArray events, const Chain *chain, Instant end, Outcome *outcome)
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

static void
read_source(Pass *pass, SourceScan *scan, Grouper *grouper)
{
	const Job *job = pass->job;
	DumpArray *dumps = pass->state = palloc(sizeof(DumpArray));
	RangeSet *dumped = ranges_empty();

	/* A scan that leaves no row out finds the dumps by the way. */
	if (pass->is_first && job->key_filter == NULL)
		scan->dumps = palloc0(pass->map->source->nparts * sizeof(DumpArray));
	scan_source(scan, grouper);

	if (job->dumps != NULL)
		*dumps = dumps_within(job->dumps, pass->rules.read);
	else if (scan->dumps != NULL)
		*dumps = dumps_combine(job, scan->dumps);
	else
		*dumps = source_find_dumps(job, pass->rules.read);
	begin_counts(*dumps, pass->outcome);

	for (const Dump *dump = dumps->dumps; dump < dumps->dumps + dumps->count; dump++)
	{
		if (dump->is_complete)
			ranges_add(dumped, dump->bucket.start, dump->bucket.end);
		/* Under a key_filter, a dump may have events but no row that is read. */
		if (pass->is_first)
			pass->outcome->newest = Max(pass->outcome->newest, dump->at);
	}
	pass->rules.dumped = dumped;
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	EventArray events;

	if (!replay_key(pass, group, add_deletions, &events, chain))
		return false;
	if (!chain->needs_more)
		count_chain(*(DumpArray *) pass->state, events, chain, ranges_hull(pass->job->ranges).end,
					pass->outcome);
	return true;
}

/* A later pass can read as far as the horizon. */
static void
gather_facts(Job *job)
{
	TimeRange range = ranges_hull(job->ranges);
	DumpArray *dumps;

	if (job->dumps != NULL)
		return;
	job->dumps = dumps = palloc(sizeof(DumpArray));
	*dumps = source_find_dumps(job, ranges_of(range.start, Max(range.end, job->horizon)));
}

const Strategy dumps_strategy = {.traits = {.name = "dumps",
											.has_ranges = true,
											.lists_all_keys = true,
											.repeats_rows = true,
											.defaults = {[OPTION_GRAIN] = "day",
														 [OPTION_CHECK_COLS] = "*",
														 [OPTION_MAX_DELETE_FRACTION] = "0.5"}},
								 .plan = plan_first_dumps,
								 .read_source = read_source,
								 .build_chain = build_chain,
								 .gather_facts = gather_facts};
