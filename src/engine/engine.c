/*
 * engine.c
 *	  Drives the stages: source scan, winners, stored versions, chain, difference.
 *
 * Most jobs take one pass. A key whose chain depends on source rows after the range (see chain.c)
 * is put off, and done again from the start in a pass that reads further. The reach grows
 * geometrically, so the cost follows the distance to the key's next event, not the source's size.
 */
#include "postgres.h"

#include "engine/scan.h"
#include "engine/stored.h"
#include "engine/strategies.h"
#include "engine/survey.h"
#include "engine/wanted.h"
#include "util/progress.h"
#include "utils/memutils.h"

/* What a probe costs, in scanned rows: when the hash table filters them, and when all are kept. */
#define PROBE_COST_FILTERED 50
#define PROBE_COST_KEPT 20

#define REACH_GROWTH 4
#define REACH_GROWTH_IF_IDLE 64

typedef struct Engine
{
	const Job *job;
	const Layout *layout;
	ChainCallback callback;
	void *arg;
	Outcome *outcome;
	MemoryContext context;

	Calendar *buckets; /* in which source rows compete */
	MemoryContext version_context;
	Instant as_of;
	bool stored_keys_take_part; /* even without a source row */
	Stored *stored;

	/* For the pass at hand. */
	ChainRules rules;
	DumpArray dumps;
	WantedKeys *wanted; /* NULL in the first pass */
	WantedKeys *put_off;
	TimeRange window;
	bool probes;		 /* in place of a scan of the target */
	bool scan_was_short; /* it left out rows that a probe must add for keys that change */
} Engine;

char *
key_filter_sql(const Layout *layout, const char *text)
{
	Expression *filter;

	if (text == NULL)
		return NULL;
	filter =
		fragment_analyze_key("key_filter", text, layout_key_from(layout), layout_key_names(layout));
	fragment_require_boolean("key_filter", filter);
	return filter->sql;
}

/* Either adds the target's rows to the grouper, or arranges for probes. */
static void
read_target(Engine *engine, Grouper *grouper)
{
	const Job *job = engine->job;
	bool is_current = reads_current_state(engine->layout->def);
	bool needs_all_keys = engine->stored_keys_take_part && engine->wanted == NULL;
	double probe_cost = grouper_is_exact(grouper) ? PROBE_COST_FILTERED : PROBE_COST_KEPT;
	double keys =
		engine->wanted ? (double) wanted_count(engine->wanted) : grouper_key_count(grouper);
	TimeRange window = engine->window;
	bool has_index;

	engine->probes = engine->scan_was_short = false;
	if (job->target_is_empty || (keys == 0 && !needs_all_keys))
		return;

	has_index = stored_prepare_probes(engine->stored, window.start);
	if (has_index && !needs_all_keys && !is_current &&
		keys * probe_cost < stored_rows_per_probe(engine->stored))
	{
		engine->probes = true;
		return;
	}

	progress_phase("reading target");
	if (!needs_all_keys)
		grouper_skip_new_keys(grouper);
	if (is_current && !job->full_refresh)
		grouper_skip_unchanged(grouper);
	if (!has_index)
		window.end = INSTANT_MAX;
	else if (is_current && !job->full_refresh)
		window.start = INSTANT_MAX;
	engine->scan_was_short = scan_target(engine->layout, window, job->key_filter, grouper);
	engine->scan_was_short |= has_index && is_current && !job->full_refresh;
}

static void
count_chain(Engine *engine, const Chain *chain)
{
	Outcome *outcome = engine->outcome;
	const Version *last = chain->count > 0 ? &chain->versions[chain->count - 1] : NULL;
	const PackedRow *was_last =
		chain->stored.count > 0 ? chain->stored.rows[chain->stored.count - 1].item : NULL;

	if (was_last != NULL && was_last->kind == ITEM_VERSION && was_last->until == INSTANT_MAX)
		outcome->deleted_keys += last == NULL || last->is_marker || last->until != INSTANT_MAX;
}

static void
note_loss(Engine *engine, const Chain *chain)
{
	Outcome *outcome = engine->outcome;
	char *key;

	if (chain->lost == NULL || (outcome->lost_key != NULL && outcome->lost_at <= chain->lost_at))
		return;
	key = row_key_text(engine->layout, chain->lost);
	if (outcome->lost_key != NULL)
		pfree(outcome->lost_key);
	outcome->lost_key = MemoryContextStrdup(engine->context, key);
	outcome->lost_at = chain->lost_at;
}

/* A later pass also reads rows after the job's ranges, and those do not count. */
static bool
has_rows_in_ranges(const Engine *engine, const KeyGroup *group)
{
	for (int i = 0; i < group->source.count; i++)
	{
		if (engine->wanted == NULL ||
			ranges_find(engine->job->ranges, group->source.rows[i].item->at) != NULL)
			return true;
	}
	return false;
}

static void
deliver(Engine *engine, const KeyGroup *group, Chain *chain)
{
	count_chain(engine, chain);
	chain->has_source_rows = has_rows_in_ranges(engine, group);
	chain->scratch = engine->version_context;
	if (engine->callback != NULL)
		engine->callback(engine->arg, chain);
}

/* The time in which a key's stored rows matter. */
static TimeRange
key_window(const Engine *engine, EventArray events)
{
	if (engine->stored_keys_take_part || engine->job->whole_range || events.count == 0)
		return engine->window;
	return (TimeRange){events.events[0].bucket.start,
					   ranges_find(engine->rules.read, events.events[events.count - 1].at)->end};
}

static void
replay_key(Engine *engine, KeyGroup *group)
{
	const Layout *layout = engine->layout;
	EventArray events = winners_pick(layout, engine->buckets, &group->source);
	TimeRange window = key_window(engine, events);
	RowArray stored = engine->probes ? stored_probe(engine->stored, group->key, window)
									 : stored_trim(group->stored, window);
	Chain chain;

	if (engine->job->skips_duplicates && chain_find_duplicate(stored) != NULL)
		return;
	if (layout->def->strategy == STRATEGY_DUMPS)
		events = dumps_events(layout, engine->dumps, events);

	chain_build(&engine->rules, events, stored, &chain);
	if ((chain_compare(layout, &chain) || chain.needs_more) && engine->scan_was_short)
	{
		chain_build(&engine->rules, events, stored_probe(engine->stored, group->key, window),
					&chain);
		chain_compare(layout, &chain);
	}

	if (chain.needs_more)
	{
		wanted_add(engine->put_off, group->key);
		return;
	}
	if (chain.tie != NULL && !engine->job->only_counts)
		winners_refuse_tie(layout, chain.tie);
	if (layout->def->strategy == STRATEGY_DUMPS)
		dumps_count(engine->dumps, events, &chain, ranges_hull(engine->job->ranges).end,
					engine->outcome);
	note_loss(engine, &chain);
	deliver(engine, group, &chain);
}

static void
observe_key(Engine *engine, KeyGroup *group)
{
	const Job *job = engine->job;
	EventArray winners = winners_pick(engine->layout, engine->buckets, &group->source);
	const Event *winner = winners.count > 0 ? winners.events : NULL;
	TimeRange window = {engine->as_of, INSTANT_MAX};
	RowArray stored = group->stored;
	RowArray history = {0}; /* what the event must follow; a full refresh prunes it all */
	ChainRules rules;
	RangeSet *pruned;
	Chain chain;

	if (winner != NULL && winner->rival != NULL && !job->only_counts)
		winners_refuse_tie(engine->layout, winner);
	chain_refuse_duplicates(engine->layout, stored);
	if (!job->full_refresh && !current_has_event(job, winner, stored))
		return;

	rules = engine->rules;
	pruned = ranges_empty();
	if (!job->full_refresh)
	{
		bool probes = engine->scan_was_short && current_needs_history(engine->as_of, stored);

		history = stored =
			probes ? stored_probe(engine->stored, group->key, window) : stored_trim(stored, window);
		rules.pruned = pruned;
	}
	chain_build(&rules, current_events(job, engine->as_of, winner, history, pruned), stored,
				&chain);
	chain_compare(engine->layout, &chain);
	deliver(engine, group, &chain);
}

/* "seen" has the dumps of each part, if the scan left no row out. */
static void
find_dumps(Engine *engine, const DumpArray *seen)
{
	const Job *job = engine->job;
	RangeSet *dumped = ranges_empty();

	engine->rules.dumped = dumped;
	if (engine->layout->def->strategy != STRATEGY_DUMPS)
		return;

	if (job->dumps != NULL)
		engine->dumps = dumps_within(job->dumps, engine->rules.read);
	else if (seen != NULL)
		engine->dumps = dumps_combine(engine->layout, seen);
	else
		engine->dumps = survey_dumps(engine->layout, engine->rules.read);
	dumps_begin_counts(engine->dumps, engine->outcome);
	for (const Dump *dump = engine->dumps.dumps; dump < engine->dumps.dumps + engine->dumps.count;
		 dump++)
	{
		if (dump->is_complete)
			ranges_add(dumped, dump->bucket.start, dump->bucket.end);
		/* Under a key_filter, a dump may have events but no row that is read. */
		if (engine->wanted == NULL)
			engine->outcome->newest = Max(engine->outcome->newest, dump->at);
	}
}

/* Returns the number of source rows that it read. */
static int64
read_source(Engine *engine, Grouper *grouper)
{
	Outcome later = outcome_empty(engine->job);
	SourceScan scan = {engine->job, engine->rules.read, NULL, engine->outcome};

	progress_phase(engine->wanted ? "reading later rows" : "reading source");
	if (engine->wanted == NULL)
	{
		if (engine->layout->def->strategy == STRATEGY_DUMPS && engine->job->key_filter == NULL)
			scan.dumps = palloc0(engine->layout->source->nparts * sizeof(DumpArray));
		scan_source(&scan, grouper);
		find_dumps(engine, scan.dumps);
		return engine->outcome->rows_read;
	}

	/* These rows are not merged for all keys, so they must move no mark. */
	scan.outcome = &later;
	scan.keys = wanted_hand_over(engine->wanted, grouper);
	grouper_skip_new_keys(grouper);
	scan_source(&scan, grouper);
	find_dumps(engine, NULL);
	engine->outcome->rows_read += later.rows_read;
	return later.rows_read;
}

/*
 * Probes and writes in key order find their pages in cache. Rows in time that was never merged will
 * mostly be written, which is worth a sort in memory.
 */
static bool
order_pays(const Engine *engine, const Grouper *grouper)
{
	return engine->probes ||
		   (!reads_current_state(engine->layout->def) && grouper_is_exact(grouper) &&
			engine->outcome->newest >= engine->job->horizon);
}

static int64
run_pass(Engine *engine)
{
	Grouper *grouper = grouper_create(engine->layout, engine->buckets);
	MemoryContext key_context =
		AllocSetContextCreate(engine->context, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	bool is_current = reads_current_state(engine->layout->def);
	int64 rows_read;
	int64 rows_done = 0;
	KeyGroup group;

	engine->window = ranges_hull(engine->rules.read);
	engine->put_off = wanted_create(engine->layout);
	rows_read = read_source(engine, grouper);
	read_target(engine, grouper);

	progress_phase("sorting keys");
	grouper_finish(grouper, engine->job->in_key_order || order_pays(engine, grouper));

	progress_phase("chaining");
	MemoryContextSwitchTo(key_context);
	for (; grouper_next(grouper, &group); MemoryContextReset(key_context))
	{
		if (engine->wanted ? !group.wanted
						   : group.source.count == 0 && !engine->stored_keys_take_part)
			continue;
		if (is_current)
			observe_key(engine, &group);
		else
			replay_key(engine, &group);
		if ((rows_done + group.source.count) / 4096 != rows_done / 4096)
			progress_report(rows_done);
		rows_done += group.source.count;
	}
	MemoryContextSwitchTo(engine->context);

	MemoryContextDelete(key_context);
	grouper_destroy(grouper);
	if (engine->wanted != NULL)
		wanted_destroy(engine->wanted);
	engine->wanted = engine->put_off;
	return rows_read;
}

/* The job's ranges, each longer by "reach" but not beyond the horizon. */
static RangeSet *
extend_ranges(const Job *job, int64 reach)
{
	RangeSet *extended = ranges_empty();

	for (const TimeRange *range = job->ranges->ranges;
		 range < job->ranges->ranges + job->ranges->count; range++)
	{
		Instant end = Max(range->end, Min(instant_add(range->end, reach), job->horizon));

		ranges_add(extended, range->start,
				   calendar_widen(job->layout->calendar, range->start, end).end);
	}
	return extended;
}

Outcome
outcome_empty(const Job *job)
{
	int nparts = job->layout->source->nparts;
	Outcome outcome = {.read = job->ranges, .newest = INSTANT_MIN, .newest_past = INSTANT_MIN};

	outcome.loaded = palloc(nparts * sizeof(TimestampTz));
	for (int i = 0; i < nparts; i++)
		outcome.loaded[i] = INSTANT_MIN;
	return outcome;
}

/* Reads under the active snapshot. The callback may be NULL. */
void
engine_run(const Job *job, ChainCallback callback, void *arg, Outcome *outcome)
{
	const Layout *layout = job->layout;
	const Definition *def = layout->def;
	Engine engine = {job, layout, callback, arg, outcome, CurrentMemoryContext, layout->calendar};
	int64 reach = USECS_PER_DAY;

	*outcome = outcome_empty(job);
	if (job->ranges->count == 0)
		return;

	engine.rules = (ChainRules){.layout = layout,
								.merged = job->ranges,
								.pruned = job->prune ? job->ranges : ranges_empty(),
								.read = job->ranges,
								.horizon = job->horizon};
	engine.stored_keys_take_part = job->prune || deletes_missing_keys(def);
	engine.stored = stored_open(layout);
	engine.version_context =
		AllocSetContextCreate(engine.context, "scd2 version", ALLOCSET_DEFAULT_SIZES);
	if (reads_current_state(def))
	{
		engine.buckets = calendar_create(layout->calendar->type, GRAIN_ALL, def->zone);
		engine.as_of =
			layout_round(layout, ROLE_VALID_FROM, calendar_from_utc(layout->calendar, job->as_of));
	}

	for (;;)
	{
		int64 keys = engine.wanted ? wanted_count(engine.wanted) : 0;
		int64 growth = run_pass(&engine) <= keys ? REACH_GROWTH_IF_IDLE : REACH_GROWTH;

		if (wanted_count(engine.wanted) == 0)
			break;
		if (keys > 0)
			reach = reach < PG_INT64_MAX / growth ? reach * growth : PG_INT64_MAX;
		outcome->read = engine.rules.read = extend_ranges(job, reach);
	}
	wanted_destroy(engine.wanted);
	stored_close(engine.stored);
	MemoryContextDelete(engine.version_context);
}
