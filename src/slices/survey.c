/*
 * survey.c
 *	  Sums up the source before a run, and narrows a catch-up to the days that have changed.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "slices/slices.h"
#include "strategy/dumps.h"

/* Beyond this, a catch-up also reads the narrowest stretches between the days that changed. */
#define MAX_CHANGED_RANGES 256

/* Widens a range to the edges of days. */
TimeRange
whole_days(Calendar *days, TimeRange range)
{
	return range.start < range.end ? calendar_widen(days, range.start, range.end) : (TimeRange){0};
}

/* Whether force has settled that rows without a time are skipped. */
bool
null_times_are_settled(const Definition *def, const State *state)
{
	const char *settled = json_get_text(state->settled, "null_updated_at");
	const char *updated_at = def->option[OPTION_UPDATED_AT];

	return settled != NULL && updated_at != NULL && strcmp(settled, updated_at) == 0;
}

/* A target that was updated or adopted has only marks, and is taken at their word. */
static SliceBook
first_book(const Job *job, const State *state)
{
	Calendar *calendar = job->map->calendar;
	SliceBook book = {.unfollowed = !job->target_is_empty, .trimmed_before = INSTANT_MIN};
	StringInfo assumed = json_begin();
	ListCell *cell;

	if (state_high_water(state) == INSTANT_MIN)
		return book;
	foreach(cell, state->marks)
	{
		const Mark *mark = lfirst(cell);
		Instant before = calendar_from_utc(calendar, instant_add(mark->at, -USECS_PER_DAY));

		if (mark->at != INSTANT_MIN)
			json_put_int(assumed, mark->label, bucket_of(calendar, before).start);
	}
	book.assumed = json_end(assumed);
	book.has_own_hash = true;
	return book;
}

static void
read_parts(Survey *survey, const Job *job)
{
	int nparts = job->map->source->nparts;
	DigestScan scan = digest_scan_of(job->map, survey->time, job->is_catch_up);

	survey->parts = palloc0(nparts * sizeof(Digests));
	if (job->is_catch_up &&
		digest_changed_pages(&scan, job->purpose == PURPOSE_WRITE, survey->parts))
		return;
	for (int part = 0; part < nparts && survey->time->count > 0; part++)
		survey->parts[part] = digest_part(&scan, part);
}

static void
find_refills(const Survey *survey, const Job *job)
{
	const Source *source = job->map->source;
	TimeRange days = whole_days(survey->days, ranges_hull(survey->time));

	for (int part = 0; part < source->nparts; part++)
		note_refills(job->map, part,
					 book_read(&survey->book, source->parts[part].label, survey->days, days),
					 survey->time, &survey->parts[part]);
}

static void
suggest_force(void *arg)
{
	if (geterrcode() == ERRCODE_NULL_VALUE_NOT_ALLOWED)
		errhint(
			"Correct the row, or leave it out with a view or a source_query. To skip such rows from now on, pass force => true once.");
}

/* Rows without a proper time lie in no day. This asks for the scan that refuses them. */
static void
vet_times(Survey *survey, Job *job, const State *state)
{
	ErrorContextCallback callback = {error_context_stack, suggest_force, NULL};
	bool has_nulls = false;
	bool has_infinite = false;
	bool refuses_nulls;

	for (int part = 0; part < job->map->source->nparts; part++)
	{
		has_nulls |= survey->parts[part].without_time > 0;
		has_infinite |= survey->parts[part].infinite > 0;
	}
	refuses_nulls = has_nulls && !null_times_are_settled(job->map->def, state);
	survey->skips_nulls = refuses_nulls && job->force;
	refuses_nulls &= !job->force;
	error_context_stack = &callback;
	if (refuses_nulls || has_infinite)
		scan_for_improper_times(
			job->map,
			(SourceFilter){survey->time, job->key_filter,
						   refuses_nulls ? NULL_TIMES_REFUSED : NULL_TIMES_UNSEEN},
			job->clock);
	error_context_stack = callback.previous;

	/* A scan of all time meets them too. */
	job->null_times = has_nulls ? NULL_TIMES_COUNTED : NULL_TIMES_UNSEEN;
}

/* The times of the merged rows on the days that have lost some, for a catch-up. */
RangeSet *
lost_times(const Survey *survey, const Job *job)
{
	RangeSet *lost = ranges_empty();
	ListCell *cell;

	for (int part = 0; part < job->map->source->nparts; part++)
	{
		foreach(cell, book_read(&survey->book, job->map->source->parts[part].label, survey->days,
								whole_days(survey->days, ranges_hull(survey->time))))
		{
			const Slice *slice = lfirst(cell);

			if (slice_has_lost_rows(slice, digests_find(&survey->parts[part], slice->merged.first)))
				ranges_add(lost, slice->merged.first, slice->merged.last + 1);
		}
	}
	return lost;
}

/* Where the time ends, before a limit, in which the source has lost rows; or INSTANT_MIN. */
static Instant
end_of_losses(const Survey *survey, const Job *job, Instant limit)
{
	const RangeSet *lost = ranges_intersect(lost_times(survey, job), ranges_of(INSTANT_MIN, limit));

	return lost->count > 0 ? ranges_hull(lost).end : INSTANT_MIN;
}

/*
 * A catch-up prunes from the latest among the sources' oldest rows on, and nothing if none has one.
 * A late row in time that was trimmed does not count, or it would take all that time's history.
 */
static void
plan_prune(Survey *survey, Job *job)
{
	SourceExtent *extent = palloc(sizeof(SourceExtent));
	Instant trimmed = end_of_losses(survey, job, survey->trimmed_before);

	*extent = (SourceExtent){false, INSTANT_MIN};
	for (const Digests *part = survey->parts; part < survey->parts + job->map->source->nparts;
		 part++)
	{
		const Digest *day = part->days;

		while (day < part->days + part->count && day->last < trimmed)
			day++;
		if (day < part->days + part->count)
			*extent = (SourceExtent){true, Max(extent->starts, Max(day->first, trimmed))};
	}
	job->extent = extent;
	job->pruned_from = extent->has_rows ? extent->starts : INSTANT_MAX;
	if (extent->has_rows)
		survey->trimmed_before = end_of_losses(survey, job, extent->starts);
}

static bool
needs_merge(const Job *job, const Slice *slice, const Digest *now)
{
	if (job->mode == MODE_PRUNE && slice->merged.first >= job->pruned_from &&
		slice_has_lost_rows(slice, now))
		return true;
	return now != NULL &&
		   (slice->is_stale || now->rows != slice->merged.rows || now->sum != slice->merged.sum);
}

/* The buckets of the days in which one source differs from what was merged. */
static RangeSet *
changed_buckets(const Survey *survey, const Job *job, int part, List *slices)
{
	const Digests *digests = &survey->parts[part];
	Instant assumed =
		json_get_int(survey->book.assumed, job->map->source->parts[part].label, INSTANT_MIN);
	RangeSet *known = ranges_empty();
	RangeSet *changed = ranges_empty();
	RangeSet *buckets = ranges_empty();
	ListCell *cell;

	foreach(cell, slices)
	{
		const Slice *slice = lfirst(cell);
		TimeRange day = slice->merged.day;

		ranges_add(known, day.start, day.end);
		if (needs_merge(job, slice, digests_find(digests, day.start)))
			ranges_add(changed, day.start, day.end);
	}
	for (const Digest *now = digests->days; now < digests->days + digests->count; now++)
	{
		if (now->last >= assumed && ranges_find(known, now->first) == NULL)
			ranges_add(changed, Max(now->day.start, assumed), now->day.end);
	}
	for (const TimeRange *days = changed->ranges; days < changed->ranges + changed->count; days++)
	{
		TimeRange wide = calendar_widen(job->map->calendar, days->start, days->end);

		ranges_add(buckets, wide.start, wide.end);
	}
	return buckets;
}

/* Adds the oldest of a source's dumps if it has lost rows, which may be the work of retention. */
static void
add_cut_dump(const Job *job, const State *state, int part, const Digests *digests, List *slices,
			 RangeSet *cut)
{
	TimeRange oldest;
	ListCell *cell;

	if (!job->map->def->strategy->lists_all_keys || digests->count == 0)
		return;
	oldest = bucket_of(job->map->calendar, digests->days[0].first);
	if (digests->days[digests->count - 1].last < oldest.end ||
		dump_is_new(job, state, part, oldest))
		return;
	foreach(cell, slices)
	{
		const Slice *slice = lfirst(cell);
		const Digest *old = &slice->merged;
		const Digest *now = digests_find(digests, old->first);

		if (old->first >= oldest.end || old->last < oldest.start || old->first < job->begin)
			continue;

		/* Retention brings no rows, so a day that was empty, or has other times, was loaded anew.
		 */
		if (now == NULL || (old->rows > 0 && now->first >= old->first && now->first <= old->last &&
							slice_has_shrunk(slice, now)))
			ranges_add(cut, oldest.start, oldest.end);
	}
}

static void
narrow_catch_up(Survey *survey, Job *job, const State *state)
{
	const Source *source = job->map->source;
	TimeRange all = ranges_hull(survey->time);
	RangeSet *changed = ranges_empty();
	RangeSet *cut = ranges_empty();

	if (job->mode == MODE_PRUNE)
		plan_prune(survey, job);
	for (int part = 0; part < source->nparts; part++)
	{
		List *slices = book_read(&survey->book, source->parts[part].label, survey->days,
								 whole_days(survey->days, all));

		changed = ranges_union(changed, changed_buckets(survey, job, part, slices));
		add_cut_dump(job, state, part, &survey->parts[part], slices, cut);
	}
	ranges_limit(changed, MAX_CHANGED_RANGES);
	job->ranges = ranges_holes(cut, all);
	if (survey->book.has_own_hash)
		job->ranges = ranges_intersect(job->ranges, changed);
}

/* Whether a catch-up is to merge all that the source has, whatever its days hold. */
static bool
is_first_load(const Survey *survey, const Job *job)
{
	return job->purpose == PURPOSE_WRITE && job->mode == MODE_MERGE && job->key_filter == NULL &&
		   job->target_is_empty && survey->book.days == NULL && !survey->book.has_own_hash;
}

/*
 * Whether a first load is to read the source's pages by themselves, so that the next run can skip
 * them. That adds little to writing a log. Most rows of dumps fold, and a second scan would double
 * the run.
 */
static bool
fills_page_cache(const Survey *survey, const Job *job)
{
	DigestScan scan = digest_scan_of(job->map, survey->time, true);

	return !job->map->def->strategy->lists_all_keys && skippable_tables(&scan) != NIL;
}

/* Whether other servers do any of the work, where the outcome of a scan is not that of the source.
 */
static bool
is_distributed(const ColumnMap *map)
{
	ListCell *cell;

	foreach(cell, map->source->relations)
	{
		if (relation_is_remote(lfirst_oid(cell)))
			return true;
	}
	return relation_is_remote(map->target);
}

/*
 * Completes a job whose ranges are planned, which for a catch-up are all time so far. Returns NULL
 * if the definition goes by marks, or if the job is no catch-up and writes nothing.
 */
Survey *
survey_plan(Job *job, const State *state)
{
	const Definition *def = job->map->def;
	Survey *survey;

	if (job->null_times == NULL_TIMES_REFUSED && null_times_are_settled(def, state))
		job->null_times = NULL_TIMES_COUNTED;
	if (!def->strategy->has_ranges || def->lookback != NULL || state->replay != NULL ||
		!(job->is_catch_up || job->purpose == PURPOSE_WRITE))
		return NULL;

	survey = palloc0(sizeof(Survey));
	survey->book = state->slices ? book_from_json(state->slices) : first_book(job, state);
	survey->trimmed_before = survey->book.trimmed_before;
	survey->days = calendar_of_days(job->map);
	survey->time = ranges_intersect(job->ranges, ranges_of(job->begin, INSTANT_MAX));
	survey->book.has_own_places = survey->book.has_own_hash && survey->book.placed_by != NULL &&
								  strcmp(survey->book.placed_by, places_signature(job->map)) == 0;
	if (job->is_catch_up && is_first_load(survey, job) && !fills_page_cache(survey, job))
		job->null_times = NULL_TIMES_COUNTED;
	else if (job->is_catch_up)
	{
		read_parts(survey, job);
		find_refills(survey, job);
		vet_times(survey, job, state);
		narrow_catch_up(survey, job, state);
	}
	return survey;
}

/*
 * Sees to the sums that planning did not need, once a job's ranges are final. The job's own scan
 * takes them if it reads the same rows.
 */
void
survey_arrange(Survey *survey, Job *job, const State *state)
{
	if (survey->parts != NULL || job->key_filter != NULL)
		return;
	job->sums_up =
		!is_distributed(job->map) && job->counted == NULL &&
		survey->time->count == job->ranges->count && job->ranges->count == 1 &&
		ranges_cover(survey->time, job->ranges->ranges[0].start, job->ranges->ranges[0].end);
	if (job->sums_up)
		return;
	read_parts(survey, job);
	find_refills(survey, job);
	if (job->is_catch_up)
		vet_times(survey, job, state);
}

/* Takes over those sums, after the job. A first load's rows without a time are judged only now. */
void
survey_finish(Survey *survey, Job *job, const Outcome *outcome, const State *state)
{
	if (!job->sums_up || survey->parts != NULL)
		return;
	survey->parts = outcome->seen.days;
	find_refills(survey, job);
	survey->parts[0].without_time = outcome->seen.rows_without_time;
	if (job->is_catch_up)
		vet_times(survey, job, state);
}
