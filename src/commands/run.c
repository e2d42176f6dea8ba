/*
 * run.c
 *	  The start and the end of a run, whether it writes or only reads.
 *
 * The order at the start matters. The catalog row comes first, so that a run that waits holds no
 * lock that the one at work may need. Then come the locks, and only then the snapshot, so that it
 * shows the other run's work and no TRUNCATE can slip in behind it.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "base/snapshot.h"
#include "commands/run.h"
#include "strategy/strategy.h"
#include "utils/snapmgr.h"

/* The first instant from "at" on that begins a bucket, and that valid_from can hold. */
static Instant
next_edge(const ColumnMap *map, Instant at)
{
	Instant rounded = stored_form_round(&map->form, META_VALID_FROM, at);

	if (rounded < at)
		rounded = instant_add(rounded, stored_form_resolution(&map->form, META_VALID_FROM));
	return calendar_widen(map->calendar, rounded, rounded).end;
}

/* The edge at which the expired time ends. */
Instant
expiry_edge(const ColumnMap *map, TimestampTz expired_before)
{
	Instant at = calendar_from_utc(map->calendar, expired_before);
	Instant edge;

	if (expired_before == INSTANT_MIN)
		return INSTANT_MIN;
	edge = next_edge(map, at);
	if (edge == at || map->calendar->type == TIMESTAMPTZOID)
		return edge;

	/* Where the clock skips midnight, the day begins at 01:00, and none of it has expired. */
	return next_edge(map, zone_earliest_local(map->calendar->zone, expired_before));
}

static void
suggest_rename(void *arg)
{
	if (geterrcode() == ERRCODE_UNDEFINED_COLUMN)
		errhint(
			"If the column was renamed, call scd2.rename_column. Otherwise put it back, or change the definition.");
}

/* The definition was valid once, so a column that it cannot find has left the source. */
static Source *
reopen_source(const Definition *def)
{
	ErrorContextCallback callback = {error_context_stack, suggest_rename, NULL};
	Source *source;

	error_context_stack = &callback;
	source = source_open(def);
	error_context_stack = callback.previous;
	return source;
}

static Target
open_prepared(Oid relid, bool for_writing)
{
	Target target = target_open(relid, for_writing);
	const RunMethods *runs = strategy_of(target.entry->def)->runs;
	Caller caller;

	if (!for_writing || runs->prepare == NULL)
		return target;
	caller = become_target_owner(target);
	runs->prepare(relid);
	restore_caller(caller);
	return target_open(relid, true);
}

/*
 * Opens a target and its source, in the order given above. It pushes a snapshot, which run_end()
 * pops.
 */
Run *
run_begin(Oid relid, bool for_writing)
{
	Run *run = palloc0(sizeof(Run));
	Caller caller;
	Definition *def;
	State *state;
	Source *source;
	ColumnMap *map;

	run->target = open_prepared(relid, for_writing);
	def = run->target.entry->def;
	state = &run->target.entry->state;

	caller = become_target_owner(run->target);
	source = reopen_source(def);
	require_visible_rows(source->relations, for_writing);
	if (for_writing)
		query_push_snapshot();
	else
		PushActiveSnapshot(GetActiveSnapshot());

	backend_check_tables(def, source, relid);
	run->job.map = map = column_map_for_run(def, source, relid, state->columns);
	run->job.clock = run->record.started_at = GetCurrentTimestamp();
	run->job.target_is_empty = run->target.backend->is_empty(map);
	run->job.begin = run->job.pruned_from = INSTANT_MIN;
	run->job.watches_values_before = run->job.watches_states_before = INSTANT_MIN;
	run->job.watches_ties_before = INSTANT_MIN;
	if (def->option[OPTION_BEGIN_AT] != NULL)
		run->job.begin =
			bucket_of(map->calendar,
					  calendar_parse_bound(map->calendar, def->option[OPTION_BEGIN_AT], "begin_at"))
				.start;
	run->job.expired_before = expiry_edge(map, state->expired_before);
	run->job.begin = Max(run->job.begin, run->job.expired_before);
	restore_caller(caller);

	/* The target was emptied from outside since the last run. */
	if (run->job.target_is_empty && state->has_rows)
	{
		run->job.target_was_emptied = true;
		state_forget_progress(state);
		state->merged_until = INSTANT_MIN;
		state->dumps = NULL;
		state->has_rows = false;
	}
	return run;
}

/* Ends what run_begin() began. The locks stay until the transaction ends. */
void
run_end(void)
{
	PopActiveSnapshot();
}
