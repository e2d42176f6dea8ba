/*
 * surprises.c
 *	  Refuses a run that would rewrite old versions unasked, or that needs rows which are gone.
 *
 * The job says what to watch for, engine/watch.c sees it in the chains, and this file judges that.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "base/routine.h"
#include "slices/slices.h"

typedef struct StartCounter
{
	Calendar *days;
	Digests starts;
} StartCounter;

/* Versions from before this instant are old. Runs on ranges can leave the mark behind. */
static Instant
old_before(const Job *job, const State *state)
{
	Calendar *calendar = job->map->calendar;
	Instant mark = calendar_from_utc(calendar, state_high_water(state));
	Instant newest =
		Min(instant_add(state->merged_until, -1), calendar_from_utc(calendar, job->clock));

	mark = Max(mark, bucket_of(calendar, newest).start);
	return bucket_of(calendar, instant_add(mark, -USECS_PER_DAY)).start;
}

/* The time of the newest row that has left the source, or may have for all that the run knows. */
static Instant
newest_loss(const Survey *survey, const Job *job, int part)
{
	const char *label = job->map->source->parts[part].label;
	TimeRange later = {ranges_hull(job->ranges).start, INSTANT_MAX};
	Instant newest = INSTANT_MIN;
	ListCell *cell;

	if (!job->is_catch_up)
		return book_newest(&survey->book, label);
	foreach(cell, book_read(&survey->book, label, survey->days, whole_days(survey->days, later)))
	{
		const Slice *slice = lfirst(cell);

		if (slice_has_lost_rows(slice, digests_find(&survey->parts[part], slice->merged.first)))
			newest = slice->merged.last;
	}
	return newest;
}

/* From when on the source's rows are known to follow those of their bucket that have left. */
static Instant
ordered_from(const Survey *survey, const Job *job)
{
	Instant newest = newest_merged(&survey->book, job->map->source);

	if (job->watches_states_before <= newest || ranges_find(job->ranges, newest) == NULL ||
		continues_last_load(&survey->book, job->map))
		return newest;
	return bucket_of(job->map->calendar, newest).end;
}

/* Says in a planned job what its chains are to be watched for. */
void
surprises_watch(const Survey *survey, Job *job, const State *state)
{
	Instant start = ranges_hull(job->ranges).start;
	Instant old = old_before(job, state);

	/* A target can be empty because all rows so far were deletions, and have folded. */
	if ((job->target_is_empty && survey->book.days == NULL) || job->ranges->count == 0 ||
		job->mode == MODE_FULL_REFRESH)
		return;
	if (job->is_catch_up && !job->target_is_empty && start < old &&
		json_get_text(state->settled, "old_versions") == NULL &&
		(survey->book.unfollowed || source_can_drift(job->map)))
		job->watches_values_before = old;

	if (job->force || !needs_folded_rows(job->map))
		return;
	for (int part = 0; part < job->map->source->nparts; part++)
	{
		Instant lost = newest_loss(survey, job, part);

		if (lost >= start)
			job->watches_states_before =
				Max(job->watches_states_before, bucket_of(job->map->calendar, lost).end);
	}
	if (job->watches_states_before != INSTANT_MIN && !job->map->def->strategy->lists_all_keys &&
		(job->map->norder > 0 || job->map->has_partial))
		job->watches_ties_before = ordered_from(survey, job);
}

static void
count_starts(void *arg, TupleTableSlot *slot)
{
	StartCounter *counter = arg;
	Instant at = instant_from_datum(counter->days->type, slot->tts_values[0]);

	digests_add(&counter->starts, &(Digest){bucket_of(counter->days, at), at, at,
											DatumGetInt64(slot->tts_values[1])});
}

/* How many stored rows begin on each of some days. A marker does not keep its row's rank, and a
 * truncation leaves many. */
static Digests
stored_starts(const Survey *survey, const ColumnMap *map, TimeRange days)
{
	const char *start = stored_form_column_sql(&map->form, META_VALID_FROM, NULL);
	const char *hides_rank = map->norder > 0 || map->source->truncated_when != NULL
								 ? stored_form_marker_sql(&map->form, NULL)
								 : "false";
	StartCounter counter = {survey->days};

	query_each(psprintf("SELECT pg_catalog.min(%s), pg_catalog.count(*) FROM %s"
						" WHERE %s OPERATOR(pg_catalog.>=) %s AND %s OPERATOR(pg_catalog.<) %s"
						" AND NOT (%s) GROUP BY (%s)::pg_catalog.date",
						start, relation_sql(map->target), start,
						instant_sql(map->calendar->type, days.start), start,
						instant_sql(map->calendar->type, days.end), hides_rank, start),
			   count_starts, &counter);
	return counter.starts;
}

/* Adds a source's slices that have lost rows in time whose state has changed, and counts all. */
static List *
add_gaps(const Survey *survey, const Job *job, const RangeSet *restated, int part, List *gaps,
		 Digests *once)
{
	const char *label = job->map->source->parts[part].label;
	TimeRange days = whole_days(survey->days, ranges_hull(restated));
	RangeSet *time = ranges_empty();
	List *suspects = NIL;
	Digests digests;
	ListCell *cell;

	foreach(cell, book_read(&survey->book, label, survey->days, days))
	{
		Slice *slice = lfirst(cell);
		const Digest *old = &slice->merged;

		digests_add(once, &(Digest){old->day, old->first, old->last, slice->most});
		if (old->first < job->begin ||
			ranges_intersect(restated, ranges_of(old->first, old->last + 1))->count == 0)
			continue;
		suspects = lappend(suspects, slice);
		ranges_add(time, old->day.start, old->day.end);
	}
	if (suspects == NIL)
		return gaps;

	if (job->is_catch_up)
		digests = survey->parts[part];
	else
	{
		DigestScan scan;

		ranges_limit(time, 1);
		scan = digest_scan_of(job->map, time, false);
		digests = digest_part(&scan, part);
		note_refills(job->map, part, suspects, time, &digests);
	}
	foreach(cell, suspects)
	{
		Slice *slice = lfirst(cell);
		const Digest *now = digests_find(&digests, slice->merged.first);

		if (slice_has_lost_rows(slice, now) && !is_overruled(job, &slice->merged, now))
			gaps = lappend(gaps, slice);
	}
	return gaps;
}

/* No row of a day has folded if the target has as many rows that begin there as the day ever had.
 */
static void
check_folded_rows(const Survey *survey, const Job *job, const Outcome *outcome)
{
	const ColumnMap *map = job->map;
	const RangeSet *restated = ranges_union(outcome->restated, outcome->doubted);
	Digests once = {0};
	List *gaps = NIL;
	Digests starts;
	ListCell *cell;

	for (int part = 0; part < map->source->nparts; part++)
		gaps = add_gaps(survey, job, restated, part, gaps, &once);
	if (gaps == NIL)
		return;

	starts = stored_starts(survey, map, whole_days(survey->days, ranges_hull(restated)));
	foreach(cell, gaps)
	{
		const Slice *slice = lfirst(cell);
		Instant at = slice->merged.first;
		const Digest *stored = digests_find(&starts, at);
		Datum day = instant_to_datum(
			DATEOID, instant_convert(at, map->calendar->type, DATEOID, map->calendar->zone));

		/* A key's absence from a dump folds too, and a version does not show what it inherited. */
		if (slice->is_mixed || map->inherits || deletes_missing_keys(map->def) || stored == NULL ||
			stored->rows < digests_find(&once, at)->rows ||
			ranges_intersect(outcome->doubted, ranges_of(at, slice->merged.last + 1))->count > 0)
			(void) routine_call("refuse_lost_rows", typed_relation(map->target),
								typed_text(value_text(DATEOID, day)));
	}
}

/* Judges what the chains of a job have shown, under a snapshot without its writes. Under force, it
 * notes in the state what that settles.
 */
void
surprises_check(const Survey *survey, const Job *job, const Outcome *outcome, State *state)
{
	const Rewrite *rewrite = &outcome->rewrite;

	if (rewrite->key != NULL && job->force)
		state->settled = json_with_text(state->settled, "old_versions", "follow the source");
	else if (rewrite->key != NULL)
		(void) routine_call("refuse_rewrite", typed_relation(job->map->target),
							typed_text(rewrite->column), typed_text(rewrite->key),
							typed_text(instant_text(job->map->calendar->type, rewrite->at)),
							typed_flag(source_can_drift(job->map)));
	if (outcome->restated != NULL && outcome->restated->count + outcome->doubted->count > 0)
		check_folded_rows(survey, job, outcome);
}
