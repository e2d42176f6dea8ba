/*
 * batches.c
 *	  Cutting a backfill into batches, and setting the marks when all are done.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "catalog/marks.h"
#include "commands/batches.h"
#include "miscadmin.h"
#include "read/source_facts.h"
#include "read/source_filter.h"
#include "read/source_scan.h"

#define MAX_BATCHES 1000000

/* More batches than this in a row without a source row are made one. */
#define MAX_EMPTY_BATCHES 12

/* The shortest that a bucket of each grain can be, as PostgreSQL compares intervals. */
static const int64 grain_minutes[] = {[GRAIN_NONE] = 1,
									  [GRAIN_MINUTE] = 1,
									  [GRAIN_HOUR] = 60,
									  [GRAIN_DAY] = 1440,
									  [GRAIN_WEEK] = 7 * 1440,
									  [GRAIN_MONTH] = 30 * 1440,
									  [GRAIN_QUARTER] = 90 * 1440,
									  [GRAIN_YEAR] = 360 * 1440};

/* Counts a batch in the largest unit that divides it, whose edges it then ends on. */
static void
measure_batch(const Definition *def, Backfill *backfill)
{
	const Interval *batch = &backfill->batch;
	const char *text = value_text(INTERVALOID, IntervalPGetDatum(batch));
	int64 minutes =
		((int64) batch->month * DAYS_PER_MONTH + batch->day) * grain_minutes[GRAIN_DAY] +
		batch->time / USECS_PER_MINUTE;

	if (batch->month < 0 || batch->day < 0 || batch->time < 0 || minutes == 0 ||
		batch->month == PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch \"%s\" is out of range", text),
				errhint("Give an interval of a minute or more, such as '1 month'."));
	if (minutes < grain_minutes[def->grain])
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("batch \"%s\" is finer than the grain, \"%s\"", text, def->option[OPTION_GRAIN]),
			errhint("A bucket cannot be split. Give a batch of one %s or more.",
					def->option[OPTION_GRAIN]));

	backfill->unit = batch->day == 0 && batch->time == 0 ? GRAIN_YEAR : GRAIN_WEEK;
	while (minutes % grain_minutes[backfill->unit] != 0)
		backfill->unit--;
	backfill->units = minutes / grain_minutes[backfill->unit];
}

/* Checks the arguments, and reads no rows. */
void
batches_check(Run *run, Backfill *backfill)
{
	const ColumnMap *map = run->job.map;
	const Request *request = &backfill->request;
	Caller caller = become_target_owner(run->target);

	refuse_replay(map->def, "backfill");
	measure_batch(map->def, backfill);
	backfill->bounds = plan_bounds(map->calendar, request->range_start, request->range_end);
	backfill->bounds.start = Max(backfill->bounds.start, run->job.begin);
	run->job.key_filter = key_filter_sql(map, request->key_filter);
	restore_caller(caller);
}

/* Fills in the bounds that were left out. Rows with no proper time would be outside any. */
static TimeRange
range_to_fill(Run *run, const Backfill *backfill)
{
	const ColumnMap *map = run->job.map;
	TimeRange range = backfill->bounds;
	TimeRange rows;

	if (range.start != INSTANT_MIN && range.end != INSTANT_MAX)
		return range;

	if (backfill->request.range_start == NULL && backfill->request.range_end == NULL)
		run->job.null_times = NULL_TIMES_REFUSED;
	scan_for_improper_times(&run->job, range);

	rows = source_span(map, psprintf("%s AND pg_catalog.isfinite(%s)",
									 time_condition(map, ranges_of(range.start, range.end)),
									 map->source->updated_at->sql));
	if (rows.start > rows.end)
		return (TimeRange){0, 0};
	if (backfill->request.range_start == NULL || range.start == INSTANT_MIN)
		range.start = bucket_of(map->calendar, rows.start).start;
	if (range.end == INSTANT_MAX)
		range.end = bucket_of(map->calendar, rows.end).end;
	return range;
}

/* The end of the batch that starts a range. */
static Instant
batch_end(const Run *run, const Backfill *backfill, Calendar *units, TimeRange range)
{
	Calendar *calendar = run->job.map->calendar;

	/* What is dated in the future makes one batch, however far off it is. */
	Instant end =
		range.start > calendar_from_utc(calendar, run->job.clock) ? range.end : range.start;

	for (int64 i = 0; i < backfill->units && end < range.end; i++)
	{
		CHECK_FOR_INTERRUPTS();
		end = bucket_of(units, end).end;
	}
	return calendar_widen(calendar, range.start, Min(end, range.end)).end;
}

/* The source's oldest and newest row in a range. */
static TimeRange
rows_between(const ColumnMap *map, Instant start, Instant end)
{
	return source_span(map, time_condition(map, ranges_of(start, end)));
}

/*
 * If a range starts with too many empty batches, returns where they end, and otherwise its start.
 * "known" becomes an instant up to which there is no need to ask again.
 */
static Instant
skip_empty_time(const Run *run, const Backfill *backfill, Calendar *units, TimeRange range,
				Instant *known)
{
	const ColumnMap *map = run->job.map;
	Instant end = range.start;
	TimeRange rows;

	for (int i = 0; i <= MAX_EMPTY_BATCHES; i++)
	{
		if (end >= range.end)
			return range.start;
		end = batch_end(run, backfill, units, (TimeRange){end, range.end});
	}
	rows = rows_between(map, range.start, end);
	if (rows.start <= rows.end)
	{
		*known = rows.end;
		return range.start;
	}
	rows = rows_between(map, end, range.end);
	if (rows.start > rows.end)
		return range.end;
	return Max(end, bucket_of(map->calendar, bucket_of(units, rows.start).start).start);
}

static void
add_batches(const Run *run, Backfill *backfill, TimeRange range, bool skips_empty_time)
{
	Calendar *calendar = run->job.map->calendar;
	Calendar *units = calendar_create(calendar->type, backfill->unit, calendar->zone);
	Instant known = skips_empty_time ? INSTANT_MIN : INSTANT_MAX;

	while (range.start < range.end)
	{
		TimeRange *batch = palloc(sizeof(TimeRange));
		Instant end = range.start > known ? skip_empty_time(run, backfill, units, range, &known)
										  : range.start;

		if (end == range.start)
			end = batch_end(run, backfill, units, range);
		*batch = calendar_widen(calendar, range.start, end);
		range.start = batch->end;
		backfill->batches = lappend(backfill->batches, batch);
		if (list_length(backfill->batches) > MAX_BATCHES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the backfill has more than %d batches", MAX_BATCHES),
					errhint("Give a longer batch, or a range_start."));
	}
}

/* The buckets of a range that are not wholly covered. */
static RangeSet *
missing_ranges(const Run *run, TimeRange range)
{
	Calendar *calendar = run->job.map->calendar;
	const RangeSet *covered = run->target.entry->state.covered;
	RangeSet *holes = ranges_holes(covered, (TimeRange){calendar_to_utc(calendar, range.start),
														calendar_to_utc(calendar, range.end)});
	RangeSet *missing = ranges_empty();

	for (const TimeRange *hole = holes->ranges; hole < holes->ranges + holes->count; hole++)
	{
		TimeRange local = {calendar_from_utc(calendar, hole->start),
						   calendar_from_utc(calendar, hole->end)};

		/*
		 * Coverage ends at the newest row, so the rest of that row's bucket is no hole by itself.
		 */
		if (hole->end == calendar_to_utc(calendar, range.end) && covered->count > 0 &&
			hole->start == ranges_hull(covered).end &&
			rows_between(run->job.map, local.start, local.end).end == INSTANT_MIN)
			continue;
		local = calendar_widen(calendar, Max(local.start, range.start), Min(local.end, range.end));
		ranges_add(missing, local.start, local.end);
	}
	return missing;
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
	bool takes_a_bound = request->range_start == NULL || backfill->bounds.start == INSTANT_MIN ||
						 backfill->bounds.end == INSTANT_MAX;
	TimeRange range;
	RangeSet *ranges;

	range = range_to_fill(run, backfill);
	ranges =
		backfill->only_missing ? missing_ranges(run, range) : ranges_of(range.start, range.end);
	for (int i = 0; i < ranges->count; i++)
		add_batches(run, backfill, ranges->ranges[i], takes_a_bound);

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
