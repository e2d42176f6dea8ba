/*
 * engine.c
 *	  Drives the stages: source scan, winners, stored versions, chain, difference.
 *
 * Most jobs take one pass. A key whose chain depends on source rows outside the range (see chain.c
 * and carry.c) is deferred, and done again from the start in a pass that reads more. Where the
 * chain cannot say how far, the reach grows geometrically, so the cost follows the distance to the
 * key's next event, not the source's size.
 */
#include "postgres.h"

#include "base/progress.h"
#include "base/ranges.h"
#include "engine/engine.h"
#include "read/deferred_keys.h"
#include "read/referenced.h"
#include "strategy/strategy.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define REACH_GROWTH 4
#define REACH_GROWTH_IF_IDLE 64

typedef struct Engine
{
	Pass pass;
	const Strategy *strategy;
	const ChainSink *sink;
	Share *share;		/* or NULL */
	TimeRange needed;	/* what the keys for the next pass have asked to be read */
	DeferredKeys *keys; /* that this pass is about; NULL in the first */
	bool knows_references;
	bool is_referenced;
} Engine;

/* A pass may also read rows outside the ranges that were asked for, and those do not count. */
static bool
has_rows_in_ranges(const Engine *engine, const KeyGroup *group)
{
	const Job *job = engine->pass.job;

	for (int i = 0; i < group->source.count; i++)
	{
		if ((engine->pass.is_first && job->asked == NULL) ||
			ranges_find(job_asked_ranges(job), group->source.rows[i].packed->at) != NULL)
			return true;
	}
	return false;
}

static void
deliver(Engine *engine, const KeyGroup *group, Chain *chain)
{
	if (engine->sink == NULL)
		return;
	chain->has_source_rows = has_rows_in_ranges(engine, group);
	engine->sink->put(engine->sink->arg, chain);
}

/* Returns the number of source rows that it read. */
static int64
read_source(Engine *engine, Grouper *grouper)
{
	Pass *pass = &engine->pass;
	SourceTally later = tally_empty(pass->map);
	SourceScan scan = {pass->map, job_filter(pass->job, pass->rules.read), pass->job->clock,
					   &pass->outcome->seen};

	progress_phase(pass->is_first ? "reading source" : "reading later rows");
	if (pass->is_first)
	{
		stored_lookup_sieve(&pass->stored, grouper);
		scan.sieve = pass->stored.sieve;
		engine->strategy->read_source(pass, &scan, grouper);
		return pass->outcome->seen.rows_read;
	}

	/* These rows are not merged for all keys, so they must move no mark. */
	scan.tally = &later;
	scan.keys = deferred_keys_hand_over(engine->keys, grouper);
	grouper_skip_new_keys(grouper);
	engine->strategy->read_source(pass, &scan, grouper);
	pass->outcome->seen.rows_read += later.rows_read;
	return later.rows_read;
}

/*
 * Probes and writes in key order find their pages in cache. Rows in time that was never merged will
 * mostly be written, which is worth a sort in memory.
 */
static bool
needs_key_order(const Engine *engine, const Grouper *grouper)
{
	const Pass *pass = &engine->pass;

	return (engine->sink != NULL && engine->sink->in_key_order) || pass->stored.probes ||
		   (engine->strategy->traits.has_ranges && grouper_is_exact(grouper) &&
			pass->outcome->seen.newest >= pass->job->merged_until);
}

/* Leaves the keys that need another pass in the engine, and returns the number of rows read. */
static int64
run_pass(Engine *engine)
{
	Pass *pass = &engine->pass;
	Grouper *grouper = grouper_create_shared(pass->map, pass->buckets, engine->share);
	MemoryContext key_context =
		AllocSetContextCreate(pass->context, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	DeferredKeys *deferred = deferred_keys_create(pass->map);
	int64 rows_read = read_source(engine, grouper);
	int64 rows_done = 0;
	KeyGroup group;
	Chain chain;

	stored_lookup_begin(&pass->stored, ranges_hull(pass->rules.read),
						pass->is_first ? 0 : deferred_keys_count(engine->keys), grouper);
	progress_phase("sorting keys");
	grouper_finish(grouper, needs_key_order(engine, grouper));

	progress_phase("chaining");
	MemoryContextSwitchTo(key_context);
	for (; grouper_next(grouper, &group); MemoryContextReset(key_context))
	{
		if (pass->stored.sieve != NULL)
			sieve_restore(pass->stored.sieve, &group);
		if (pass->is_first ? group.source.count == 0 && !pass->stored.of_all_keys
						   : !group.is_deferred)
			continue;
		if ((rows_done + group.source.count) / 4096 != rows_done / 4096)
			progress_report(rows_done);
		rows_done += group.source.count;
		if (engine->strategy->build_chain(pass, &group, &chain))
		{
			if (!chain.needs_more)
				deliver(engine, &group, &chain);
			else if (engine->share != NULL)
				engine->share->defer(engine->share, group.key, chain.needed);
			else
				deferred_keys_add(deferred, group.key, chain.needed);
		}
	}
	MemoryContextSwitchTo(pass->context);
	MemoryContextDelete(key_context);
	grouper_destroy(grouper);
	if (pass->stored.sieve != NULL)
		sieve_end(pass->stored.sieve);
	pass->stored.sieve = NULL;

	if (!pass->is_first)
		deferred_keys_destroy(engine->keys);
	engine->keys = deferred;
	pass->is_first = false;
	return rows_read;
}

static const RangeSet *
with_counted(const Job *job, const RangeSet *ranges)
{
	return job->counted ? ranges_union(ranges, job->counted) : ranges;
}

/* The job's ranges, each longer by "reach" but not beyond merged_until, and what else is needed. */
static const RangeSet *
extend_ranges(const Job *job, int64 reach, TimeRange needed)
{
	RangeSet *extended = ranges_empty();

	for (const TimeRange *range = job->ranges->ranges;
		 range < job->ranges->ranges + job->ranges->count; range++)
	{
		Instant end = Max(range->end, Min(instant_add(range->end, reach), job->merged_until));

		ranges_add(extended, range->start,
				   calendar_widen(job->map->calendar, range->start, end).end);
	}
	if (needed.start < needed.end)
	{
		needed = calendar_widen(job->map->calendar, needed.start, needed.end);
		ranges_add(extended, needed.start, needed.end);
	}
	return with_counted(job, extended);
}

/* Lets other processes make the first pass, if the job allows that and they will. */
static bool
divide_first_pass(Engine *engine)
{
	Pass *pass = &engine->pass;

	if (pass->job->divider == NULL || engine->share != NULL)
		return false;
	engine->keys = deferred_keys_create(pass->map);
	if (pass->job->divider->first_pass(pass->job, engine->sink, pass->outcome, engine->keys))
		pass->is_first = false;
	else
		deferred_keys_destroy(engine->keys);
	return !pass->is_first;
}

/* For ChainRules. It looks only once in a job. */
static bool
target_is_referenced(void *arg)
{
	Engine *engine = arg;

	if (!engine->knows_references)
		engine->is_referenced = is_referenced(engine->pass.map->target);
	engine->knows_references = true;
	return engine->is_referenced;
}

/*
 * Hands the new chain of each key that takes part to a sink, which may be NULL, and fills in the
 * outcome. It reads under the active snapshot.
 */
void
engine_run(const Job *job, const ChainSink *sink, Outcome *outcome)
{
	engine_run_share(job, NULL, sink, outcome);
}

/* Does the same for a share of the keys, unless that is NULL, in the first pass only. */
void
engine_run_share(const Job *job, Share *share, const ChainSink *sink, Outcome *outcome)
{
	const ColumnMap *map = job->map;
	bool prunes = job->mode != MODE_MERGE;
	Engine engine = {.strategy = strategy_of(map->def),
					 .sink = sink,
					 .share = share,
					 .needed = {INSTANT_MAX, INSTANT_MIN}};
	Pass *pass = &engine.pass;
	int64 reach = USECS_PER_DAY;

	*outcome = outcome_empty(job);
	if (job->ranges->count == 0)
		return;

	*pass =
		(Pass){job, map, outcome, CurrentMemoryContext, .is_first = true, .buckets = map->calendar};
	pass->rules =
		(ChainRules){.map = map,
					 .merged = job->ranges,
					 .pruned = prunes ? ranges_intersect(job_asked_ranges(job),
														 ranges_of(job->pruned_from, INSTANT_MAX))
									  : ranges_empty(),
					 .dumped = ranges_empty(),
					 .revoked = job->revoked ? job->revoked : ranges_empty(),
					 .read = with_counted(job, job->ranges),
					 .merged_until = job->merged_until,
					 .expired_before = job->expired_before,
					 .is_referenced = target_is_referenced,
					 .arg = &engine};
	if (engine.strategy->runs->recalled_time != NULL)
		pass->rules.recalled = engine.strategy->runs->recalled_time(job);
	pass->stored = stored_lookup_open(map, job->key_filter, job->target_is_empty,
									  prunes || deletes_missing_keys(map->def));
	if (engine.strategy->begin != NULL)
		engine.strategy->begin(pass);

	Assert(ActiveSnapshotSet());
	if (!divide_first_pass(&engine))
		run_pass(&engine);
	while (deferred_keys_count(engine.keys) > 0)
	{
		int64 keys = deferred_keys_count(engine.keys);
		int64 growth;

		engine.needed = range_hull(engine.needed, deferred_keys_needed(engine.keys));
		outcome->read = pass->rules.read = extend_ranges(job, reach, engine.needed);
		growth = run_pass(&engine) <= keys ? REACH_GROWTH_IF_IDLE : REACH_GROWTH;
		reach = reach < PG_INT64_MAX / growth ? reach * growth : PG_INT64_MAX;
	}

	deferred_keys_destroy(engine.keys);
	stored_lookup_close(&pass->stored);
}
