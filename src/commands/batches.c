/*
 * batches.c
 *	  Planning a backfill, and setting the marks when all its batches are done.
 *
 * The batches are cut by src/sql/batches, which both editions share.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "commands/batches.h"
#include "read/source_facts.h"
#include "read/source_scan.h"
#include "state/marks.h"

/* Checks the arguments, and reads no rows. */
void
batches_check(Run *run, Backfill *backfill)
{
	const ColumnMap *map = run->job.map;
	const Request *request = &backfill->request;
	Caller caller = become_target_owner(run->target);

	refuse_replay(map->def, "backfill");
	(void) routine_call("batch_units", backfill->batch, typed_text(map->def->option[OPTION_GRAIN]));
	backfill->bounds = plan_bounds(map->calendar, request->range_start, request->range_end);
	backfill->bounds.start = Max(backfill->bounds.start, run->job.begin);
	run->job.key_filter = key_filter_sql(map, request->key_filter);
	restore_caller(caller);
}

/* An object with the fields of the type scd2_engine.backfill_scope. */
static Jsonb *
backfill_scope(const Run *run, const Backfill *backfill)
{
	const ColumnMap *map = run->job.map;
	StringInfo json = json_begin();
	List *parts = NIL;

	for (int part = 0; part < map->source->nparts; part++)
		parts = lappend(parts, map->source->parts[part].from);
	json_put_text(json, "search_path", map->def->option[OPTION_SEARCH_PATH]);
	json_put_texts(json, "parts", parts);
	json_put_text(json, "updated_at", map->source->updated_at->sql);
	json_put_int(json, "updated_at_type", map->source->updated_at->type);
	json_put_text(json, "time", map->time_sql);
	json_put_int(json, "time_type", map->calendar->type);
	json_put_text(json, "grain", grain_names[map->calendar->grain]);
	json_put_int(json, "clock", run->job.clock);
	json_put_ranges(json, "bounds", ranges_of(backfill->bounds.start, backfill->bounds.end));
	json_put_int(json, "has_start", backfill->request.range_start != NULL);
	if (backfill->only_missing)
		json_put_ranges(json, "covered", run->target.entry->state.covered);
	return json_end(json);
}

/* Lists the batches, and returns their time. */
static RangeSet *
cut_batches(const Run *run, Backfill *backfill)
{
	bool is_remote = run->job.map->source->parts[0].is_remote;
	Jsonb *cut;
	int count;
	const int64 *edges;

	remote_reads_begin(is_remote);
	cut = DatumGetJsonbP(
		routine_call("cut_batches", typed_json(backfill_scope(run, backfill)), backfill->batch)
			.value);
	remote_reads_end(is_remote);

	edges = json_get_ints(cut, "edges", &count);
	for (int i = 0; i + 1 < count; i += 2)
	{
		TimeRange *batch = palloc(sizeof(TimeRange));

		*batch = (TimeRange){edges[i], edges[i + 1]};
		backfill->batches = lappend(backfill->batches, batch);
	}
	return json_get_ranges(cut, "edges");
}

/*
 * The marks are those of the start, since rows that arrive meanwhile may fall into batches that are
 * done. Where covered time is skipped, a mark stays behind any row there that is new by it.
 */
static void
plan_marks(Run *run, Backfill *backfill, const RangeSet *merged)
{
	RangeSet *skipped = backfill->only_missing ? ranges_holes(merged, backfill->bounds) : NULL;

	for (int part = 0; part < run->job.map->source->nparts; part++)
	{
		Mark *mark = state_mark(&run->target.entry->state, run->job.map->source->parts[part].label);
		TimestampTz safe = Max(mark->at, mark->at_first_run);
		TimestampTz newest = source_newest_load(run->job.map, part, run->job.clock);

		mark->at = skipped && newest > safe &&
						   marks_would_skip_rows(run->job.map, part, safe, newest, skipped)
					   ? safe
					   : newest;
		backfill->marks = lappend(backfill->marks, mark);
	}
}

/* Lists the batches of a checked backfill, and the marks to set when they are done. */
void
batches_plan(Run *run, Backfill *backfill)
{
	const Request *request = &backfill->request;
	Caller caller = become_target_owner(run->target);
	RangeSet *ranges;

	/* Bounds that are left out are the source's. Rows with no proper time would be outside any. */
	if (request->range_start == NULL && request->range_end == NULL &&
		!null_times_are_settled(run->job.map->def, &run->target.entry->state))
		run->job.null_times = NULL_TIMES_REFUSED;
	if (backfill->bounds.start == INSTANT_MIN || backfill->bounds.end == INSTANT_MAX)
		scan_for_improper_times(
			run->job.map,
			job_filter(&run->job, ranges_of(backfill->bounds.start, backfill->bounds.end)),
			run->job.clock);
	ranges = cut_batches(run, backfill);

	if (request->range_start == NULL && request->range_end == NULL && request->key_filter == NULL)
		plan_marks(run, backfill, ranges);
	backfill->options = definition_to_json(run->target.entry->def);
	restore_caller(caller);
}

/* Sets the planned marks, unless the target has changed in a way that outdates them. */
void
batches_finish(Oid target, const Backfill *backfill)
{
	Run *run;
	CatalogEntry *entry;
	ListCell *cell;

	if (backfill->marks == NIL)
		return;
	run = run_begin(target, true);
	entry = run->target.entry;

	/* Between batches, another session may have changed the definition or emptied the target. */
	if (entry->state.covered->count > 0 &&
		strcmp(json_text(definition_to_json(entry->def)), json_text(backfill->options)) == 0)
	{
		foreach(cell, backfill->marks)
		{
			const Mark *planned = lfirst(cell);
			Mark *mark = state_mark(&entry->state, planned->label);

			mark->at = Max(mark->at, planned->at);
		}
		entry->state.caught_up = ranges_hull(entry->state.covered).end;
		catalog_save(entry);
	}
	run_end();
}
