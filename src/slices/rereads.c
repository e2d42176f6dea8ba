/*
 * rereads.c
 *	  Refuses a run whose source rows no longer bear out what is stored.
 *
 * Both editions share the checks, in sql/catch_up. This file spares a run those that cannot refuse
 * it, by what the slices say.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_type_d.h"
#include "read/source_filter.h"
#include "slices/slices.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* See sql/catch_up/wiped_columns.sql. */
#define FEWEST_WIPED 10

/* The times of merged rows, on the days from a run's start on. See sql/catch_up/taken_back.sql. */
typedef struct Rereads
{
	RangeSet *known;
	RangeSet *changed;
	RangeSet *pruned;
	RangeSet *lost;
	bool is_corrected; /* some day differs, and has not grown */
} Rereads;

static char *
ranks_sql(const Source *source)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	appendStringInfo(sql, ", (%s)", source->updated_at->sql);
	foreach(cell, source->named[OPTION_SEQUENCE_BY])
		appendStringInfo(sql, ", %s NULLS FIRST", quote_identifier(lfirst(cell)));
	foreach(cell, source->order_by)
	{
		const OrderColumn *column = lfirst(cell);

		appendStringInfo(sql, ", %s %s NULLS FIRST", quote_identifier(column->name),
						 column->descending ? "DESC" : "ASC");
	}
	return sql->data;
}

static List *
carried_names(const ColumnMap *map, Carry carry)
{
	List *names = NIL;

	for (const Column *column = map->columns; column < map->columns + map->ncolumns; column++)
	{
		if (column->kind == COLUMN_SOURCE && column->carry == carry)
			names = lappend(names, column->name);
	}
	return names;
}

static char *
json_sql(Jsonb *json)
{
	return json ? quote_literal_cstr(json_text(json)) : "NULL";
}

/* See sql/catch_up/reading.sql. */
static char *
reading_sql(const Job *job)
{
	const ColumnMap *map = job->map;
	const Source *source = map->source;
	StringInfo json = json_begin();

	json_put_text(json, "source", whole_source_sql(source));
	json_put_text(json, "at", psprintf("(%s)", map->time_sql));
	json_put_text(json, "exact_at", psprintf("(%s)", source->updated_at->sql));
	json_put_text(json, "is_deletion", is_deletion_sql(source));
	json_put_text(json, "is_merged", psprintf("(%s)", time_condition(map, job_asked_ranges(job))));
	json_put_text(json, "is_picked", psprintf("(%s)", job->key_filter ? job->key_filter : "true"));
	json_put_texts(json, "stored", source->stored_names);
	json_put_texts(json, "tracked", source->tracked);
	json_put_texts(json, "updated", carried_names(map, CARRY_UPDATE));
	json_put_texts(json, "overwritten", carried_names(map, CARRY_OVERWRITE));
	json_put_texts(json, "partial", source->partial);
	json_put_text(json, "ranks", ranks_sql(source));
	return json_sql(json_end(json));
}

static void
add_times(RangeSet *times, const Slice *slice)
{
	ranges_add(times, slice->merged.first, slice->merged.last + 1);
}

static bool
carries_partial_values(const ColumnMap *map)
{
	for (const Column *column = map->columns; column < map->columns + map->ncolumns; column++)
	{
		if (column->is_partial && column->carry != CARRY_NONE)
			return true;
	}
	return false;
}

static void
add_days(const Survey *survey, const Job *job, int part, TimeRange days, Rereads *rereads)
{
	const char *label = job->map->source->parts[part].label;
	List *slices = book_read(&survey->book, label, survey->days, days);
	const RangeSet *surveyed = survey->time;
	Digests digests = survey->parts ? survey->parts[part] : (Digests){0};
	Instant start = ranges_hull(job_asked_ranges(job)).start;
	ListCell *cell;

	/* A run on a range has not summed up the later days, and one with a key_filter none. */
	if (slices != NIL && ((Slice *) llast(slices))->merged.last >= start &&
		(survey->parts == NULL || (!job->is_catch_up && carries_partial_values(job->map))))
	{
		DigestScan scan;

		surveyed = ranges_of(days.start, days.end);
		scan = digest_scan_of(job->map, surveyed, false);
		digests = digest_part(&scan, part);
		note_refills(job->map, part, slices, surveyed, &digests);
	}
	foreach(cell, slices)
	{
		const Slice *slice = lfirst(cell);
		const Digest *old = &slice->merged;
		const Digest *now = digests_find(&digests, old->first);

		if (old->last < start || old->first < job->begin)
			continue;
		add_times(rereads->known, slice);
		if (!ranges_cover(surveyed, old->first, old->last + 1))
			continue;
		if (slice_has_lost_rows(slice, now))
			add_times(is_overruled(job, old, now) ? rereads->pruned : rereads->lost, slice);
		if (now != NULL && now->sum != old->sum && ranges_find(job->ranges, old->first) != NULL)
		{
			add_times(rereads->changed, slice);
			rereads->is_corrected |= now->rows <= old->rows;
		}
	}
}

/* Whether the source may lack rows that were merged. Only a catch-up knows that it does not. */
static bool
may_lack_rows(const Survey *survey, const Job *job)
{
	return !job->is_catch_up || survey->book.unfollowed || job->expired_before != INSTANT_MIN ||
		   lost_times(survey, job)->count > 0;
}

static void
refuse_wiped_columns(const Job *job, const char *times)
{
	(void) query_strings(
		psprintf("SELECT scd2_engine.refuse_wiped_columns('%u', %s, %s)::pg_catalog.text",
				 job->map->target, reading_sql(job), times));
}

static void
check_days(const Survey *survey, const Job *job)
{
	const ColumnMap *map = job->map;
	Rereads rereads = {ranges_empty(), ranges_empty(), ranges_empty(), ranges_empty()};
	TimeRange reach = ranges_hull(job_asked_ranges(job));
	bool has_expired = job->mode == MODE_PRUNE && job->expired_before != INSTANT_MIN;
	bool carries = !map->def->strategy->lists_all_keys &&
				   (map->updates || map->overwrites || (map->has_partial && has_expired));

	if (carries)
		reach.end = INSTANT_MAX;
	else if (survey->parts == NULL)
		return;
	for (int part = 0; part < map->source->nparts; part++)
		add_days(survey, job, part, whole_days(survey->days, reach), &rereads);

	if (rereads.is_corrected)
		refuse_wiped_columns(job, times_sql(rereads.changed, true));
	if (carries && rereads.known->count > 0 && may_lack_rows(survey, job))
		(void) query_strings(psprintf(
			"SELECT scd2_engine.refuse_taken_back('%u', %s, %s, %s, %s, %s, %s, %s)::pg_catalog.text",
			map->target, json_sql(map->def->stored), reading_sql(job),
			times_sql(rereads.known, true), times_sql(rereads.pruned, true),
			times_sql(rereads.lost, true), times_sql(rereads.changed, true),
			has_expired ? instant_sql(TIMESTAMPOID, job->expired_before) : "NULL"));
}

/*
 * For a job that has its sums, under a snapshot without its writes. Periods have no survey, so
 * there it goes by how many stored rows the job has altered.
 */
void
rereads_check(const Survey *survey, const Job *job, int64 altered)
{
	if (survey != NULL)
		check_days(survey, job);
	else if (altered >= FEWEST_WIPED)
		refuse_wiped_columns(job, "'{[-infinity,infinity]}'");
}

/* Whether a job reads time in which rows were merged, and may be refused for what it finds. */
bool
job_rereads(const Survey *survey, const Job *job)
{
	if (job->force || job->target_is_empty || job->mode == MODE_FULL_REFRESH)
		return false;
	if (survey == NULL)
		return job->map->def->strategy->has_periods;
	return job->ranges->count > 0 &&
		   ranges_hull(job->ranges).start <= newest_merged(&survey->book, job->map->source);
}

/* Refuses rows that a valid_from without a zone would reorder. It notes what force settles. */
void
vet_repeated_hour(const Job *job, State *state)
{
	const ColumnMap *map = job->map;
	const StrategyTraits *strategy = map->def->strategy;
	List *settled;

	if (map->calendar->type != TIMESTAMPOID || strategy->lists_all_keys ||
		!(strategy->has_ranges || strategy->has_periods) ||
		getBaseType(map->source->updated_at->type) != TIMESTAMPTZOID ||
		pg_get_timezone_offset(map->calendar->zone, &(long){0}))
		return;
	settled = query_strings(psprintf(
		"SELECT s::pg_catalog.text FROM scd2_engine.vet_repeated_hour('%u', %s, %s, %s, %s, %s) s"
		" WHERE s IS NOT NULL",
		map->target, json_sql(map->def->stored), reading_sql(job), times_sql(job->ranges, false),
		json_sql(state->settled), job->force ? "true" : "false"));
	if (settled != NIL)
		state->settled = json_parse(linitial(settled));
}
