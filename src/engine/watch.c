/*
 * watch.c
 *	  Notes what a job's chains do to the past, on their way to a sink.
 */
#include "postgres.h"

#include "engine/watch.h"
#include "miscadmin.h"

typedef struct Watch
{
	const Job *job;
	const ChainSink *sink; /* or NULL */
	MemoryContext context;
	Calendar *days;
	Rewrite rewrite;
	RangeSet *restated;
	RangeSet *doubted;
} Watch;

/* Columns that take their values from other rows change in old versions by design. */
static const Column *
rewritten_column(const ColumnMap *map, const Version *version)
{
	row_unpack(map, version->row);
	row_unpack(map, version->stored);
	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];

		if (column->kind == COLUMN_SOURCE && column->carry == CARRY_NONE && !column->is_partial &&
			!row_same_bytes(map, version->row, version->stored, i))
			return column;
	}
	return NULL;
}

/* Finds the first version that keeps its instant and gets other values. */
static void
watch_values(Watch *watch, const Chain *chain)
{
	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		const Column *column;
		Rewrite rewrite;

		if (version->from >= watch->job->watches_values_before ||
			(watch->rewrite.key != NULL && version->from > watch->rewrite.at))
			return;
		if (version->change != CHANGE_REPLACE || version->is_marker ||
			version->stored->packed->kind != ROW_VERSION ||
			version->stored->packed->at != version->from ||
			(column = rewritten_column(chain->map, version)) == NULL)
			continue;
		rewrite = (Rewrite){row_key_text(chain->map, version->row), version->from, column->name};
		if (is_first_rewrite(&watch->rewrite, &rewrite))
		{
			if (watch->rewrite.key != NULL)
				pfree(watch->rewrite.key);
			rewrite.key = MemoryContextStrdup(watch->context, rewrite.key);
			watch->rewrite = rewrite;
		}
		return;
	}
}

/* Whether an event that folded against the old state might count against the new. NULL is no life.
 */
static bool
could_unfold(const ColumnMap *map, Row *old, Row *new)
{
	if (old == new)
		return false;
	if (old == NULL)
		return can_delete(map->def) || map->has_partial;
	if (new == NULL)
		return map->tracks || map->has_partial;
	if (map->tracks)
		return row_difference(map, old, new, COMPARE_TRACKED) >= 0;
	return map->inherits && row_difference(map, old, new, COMPARE_INHERITED) >= 0;
}

/* Notes a stretch of time in which a key's state has changed. */
static void
add_restated(Watch *watch, Instant from, Instant until)
{
	const ColumnMap *map = watch->job->map;

	/* A log's earlier rows of the bucket may have left values behind, or have some to give. */
	if (!map->def->strategy->lists_all_keys &&
		(map->updates || map->overwrites ||
		 (map->has_partial && from < watch->job->watches_ties_before)))
		from = bucket_of(map->calendar, from).start;
	else if (from >= watch->job->watches_ties_before)
		from++;

	/*
	 * The event that ends the stretch may have inherited from the old state. And a dump that is
	 * recalled ends it, but cannot give back the update_cols before it.
	 */
	if (map->inherits || (map->updates && map->def->strategy->lists_all_keys))
		until = instant_add(until, 1);

	/* Ending with a day keeps the set small, however many keys there are. */
	if (from < until)
		ranges_add(watch->restated, from, calendar_widen(watch->days, until, until).end);
}

/* Whether a stored version repeats a late one now, given the states just before it. */
static bool
repeats_anew(const ColumnMap *map, Row *stored, Row *new, Row *old_before, Row *new_before)
{
	return map->tracks &&
		   new != NULL &&new_before != NULL &&new !=
			   new_before &&row_difference(map, new, new_before, COMPARE_TRACKED) < 0 &&
		   (old_before == NULL || row_difference(map, stored, old_before, COMPARE_TRACKED) >= 0);
}

/* Whether a deletion takes the bucket of a stored version, which has replaced the overwrite_cols.
 */
static bool
takes_values_back(const ColumnMap *map, const Row *stored, Instant deleted_at)
{
	return map->overwrites && !map->def->strategy->lists_all_keys &&
		   deleted_at < bucket_of(map->calendar, stored->packed->at).end;
}

/* Goes through the stretches of time in which neither the stored chain nor the new one changes. */
static void
watch_states(Watch *watch, const Chain *chain)
{
	Row *row = chain->stored.rows;
	const Row *rows_end = row + chain->stored.count;
	const Version *version = chain->versions;
	const Version *versions_end = version + chain->count;
	Row *old_before = NULL;
	Row *new_before = NULL;

	for (Instant at = INSTANT_MIN; at < watch->job->watches_states_before;)
	{
		Instant until = INSTANT_MAX;
		Row *old = NULL;
		Row *new = NULL;

		CHECK_FOR_INTERRUPTS();
		while (row < rows_end && row->packed->until <= at)
			row++;
		while (version < versions_end && version->until <= at)
			version++;
		if (row < rows_end)
		{
			until = row->packed->at > at ? row->packed->at : row->packed->until;
			old = row->packed->at <= at && row->packed->kind == ROW_VERSION ? row : NULL;
		}
		if (version < versions_end)
		{
			until = Min(until, version->from > at ? version->from : version->until);
			new = version->from <= at && !version->is_marker ? version->row : NULL;
		}

		/* A row of a truncation's own instant would have spared the key. */
		if (new == NULL && chain->truncations != NULL &&could_unfold(chain->map, old, new) &&
			ranges_find(chain->truncations, at) != NULL)
			ranges_add(watch->restated, at, at + 1);
		if (could_unfold(chain->map, old, new))
			add_restated(watch, at, until);
		if (old != NULL &&
			(new == NULL ? takes_values_back(chain->map, old, at)
						 : old->packed->at ==
							   at &&repeats_anew(chain->map, old, new, old_before, new_before)))
			ranges_add(watch->doubted, old->packed->at, old->packed->at + 1);
		old_before = old;
		new_before = new;
		at = until;
	}
}

static void
watch_carried_values(Watch *watch, const Chain *chain)
{
	for (int i = 0; i < chain->count; i++)
	{
		TimeRange time = chain->versions[i].revalued;

		/* A row of the same instant may have outranked the one that gave the value. */
		if (time.start <= watch->job->watches_ties_before && time.end != 0)
			time.start--;
		if (time.start < Min(time.end, watch->job->watches_states_before))
			ranges_add(watch->restated, time.start, time.end);
	}
}

static void
put_chain(void *arg, const Chain *chain)
{
	Watch *watch = arg;

	if (chain_has_changes(chain))
	{
		watch_values(watch, chain);
		watch_states(watch, chain);
		watch_carried_values(watch, chain);
	}
	if (watch->sink != NULL)
		watch->sink->put(watch->sink->arg, chain);
}

/* Does what engine_run() does, and fills in the outcome's "rewrite", "restated" and "doubted". */
void
engine_run_watched(const Job *job, const ChainSink *sink, Outcome *outcome)
{
	const Calendar *calendar = job->map->calendar;
	Watch watch = {job, sink, CurrentMemoryContext};

	if (!job_is_watched(job))
	{
		engine_run(job, sink, outcome);
		return;
	}
	watch.days = calendar_create(calendar->type, GRAIN_DAY, calendar->zone);
	watch.restated = ranges_empty();
	watch.doubted = ranges_empty();
	engine_run(job, &(ChainSink){put_chain, &watch, sink != NULL && sink->in_key_order}, outcome);
	outcome->rewrite = watch.rewrite;
	outcome->restated = watch.restated;
	outcome->doubted = watch.doubted;
}
