/*
 * record.c
 *	  Notes in the state which rows of each day a run has merged.
 */
#include "postgres.h"

#include "base/json.h"
#include "slices/slices.h"

/* A run that has been written. */
typedef struct Recording
{
	const Survey *survey;
	const Job *job;
	bool wrote;
} Recording;

static Slice *
fresh_slice(const Digest *now)
{
	Slice *slice;

	if (now == NULL)
		return NULL;
	slice = palloc(sizeof(Slice));
	*slice = (Slice){*now, now->rows};
	return slice;
}

/* For a new day of which only some rows were merged. A prune must find it if they leave. */
static Slice *
partly_merged_slice(const Digest *now)
{
	Slice *slice = fresh_slice(now);

	if (slice != NULL)
		slice->is_stale = true;
	return slice;
}

static bool
meets(const RangeSet *ranges, const Digest *rows)
{
	return ranges_intersect(ranges, ranges_of(rows->first, rows->last + 1))->count > 0;
}

static void
widen(Digest *digest, const Digest *more)
{
	digest->first = Min(digest->first, more->first);
	digest->last = Max(digest->last, more->last);
}

/* Whether the rows that have left a day no longer count for the history. */
bool
is_overruled(const Job *job, const Digest *old, const Digest *now)
{
	if (!ranges_cover(job->ranges, old->first, old->last + 1))
		return false;
	if (job->mode != MODE_MERGE && old->first >= job->pruned_from &&
		ranges_cover(job_asked_ranges(job), old->first, old->last + 1))
		return true;

	/* A dump replaces the one of its bucket. */
	return job->map->def->strategy->lists_all_keys && now != NULL &&
		   bucket_of(job->map->calendar, now->first).start <= old->first &&
		   bucket_of(job->map->calendar, now->last).end > old->last;
}

/* For a day whose merged rows all lie in the time that was surveyed. */
static Slice *
replace(const Recording *recording, Slice *slice, const Digest *now)
{
	Digest *old = &slice->merged;

	if (!slice_has_lost_rows(slice, now) || is_overruled(recording->job, old, now))
		return fresh_slice(now);
	if (now != NULL && (now->rows != old->rows || now->sum != old->sum))
	{
		slice->is_mixed |= recording->wrote;
		if (slice->most <= now->rows)
			old->places = 0;
		slice->most = Max(slice->most, now->rows + 1);
		widen(old, now);
	}
	old->rows = now ? now->rows : 0;
	old->sum = now ? now->sum : 0;
	slice->is_stale = false;
	return slice;
}

/* The slice of a day after the run, or NULL for none. Either argument may be NULL. */
static Slice *
next_slice(const Recording *recording, Slice *slice, const Digest *now)
{
	const Job *job = recording->job;
	const RangeSet *surveyed = recording->survey->time;
	Digest *old;

	if (slice == NULL && job->key_filter == NULL)
		return fresh_slice(now);
	if (slice == NULL)
		return recording->wrote ? partly_merged_slice(now) : NULL;
	old = &slice->merged;
	if (job->key_filter == NULL)
	{
		/* Rows in time that has expired since are not missed. */
		if (job->is_catch_up && old->first < job->begin)
			return fresh_slice(now);
		if (ranges_cover(surveyed, old->first, old->last + 1))
			return replace(recording, slice, now);
		if (!meets(surveyed, old) && now != NULL)
		{
			widen(old, now);
			old->rows += now->rows;
			old->sum = (old->sum + now->sum) & ROW_HASH_MASK;
			if (old->places != 0)
				old->places = (old->places + now->places) & PLACE_SUM_MASK;
			slice->most += now->rows;
			return slice;
		}
	}

	/* Only some of its rows were merged. If those change back, the old digest would hide that. */
	slice->is_stale |= recording->wrote && meets(job->ranges, old);

	/* Versions may begin there for rows that were not counted. */
	if (recording->wrote && job->key_filter != NULL)
		slice->is_mixed |=
			ranges_intersect(job->ranges, ranges_of(old->day.start, old->day.end))->count > 0;
	return slice;
}

static List *
next_slices(const Recording *recording, List *slices, const Digests *digests)
{
	List *next = NIL;
	int old = 0;

	for (int new = 0; old < list_length(slices) || new < digests->count;)
	{
		Slice *slice = old < list_length(slices) ? list_nth(slices, old) : NULL;
		const Digest *now = new < digests->count ? &digests->days[new] : NULL;

		if (slice != NULL && now != NULL && slice->merged.day.start < now->day.start)
			now = NULL;
		else if (slice != NULL && now != NULL && now->day.start < slice->merged.day.start)
			slice = NULL;
		old += slice != NULL;
		new += now != NULL;
		if ((slice = next_slice(recording, slice, now)) != NULL)
			next = lappend(next, slice);
	}
	return next;
}

/* Marks the slices of some whole days as stale where the source has other rows than were merged. */
static void
mark_changed_days(const Survey *survey, const Job *job, TimeRange days, SliceBook *book)
{
	const Source *source = job->map->source;
	DigestScan scan = digest_scan_of(job->map, ranges_of(days.start, days.end), false);

	for (int part = 0; part < source->nparts; part++)
	{
		const char *label = source->parts[part].label;
		Digests digests = digest_part(&scan, part);
		List *slices = book_read(book, label, survey->days, days);
		ListCell *cell;

		foreach(cell, slices)
		{
			Slice *slice = lfirst(cell);
			const Digest *now = digests_find(&digests, slice->merged.first);

			slice->is_stale |=
				now == NULL ? slice->merged.rows > 0
							: now->rows != slice->merged.rows || now->sum != slice->merged.sum;
		}
		book_write(book, label, days, slices);
	}
}

/*
 * A run on a range may take values from rows outside it that no run has merged. If those change
 * back, the old digests would hide that. The earlier rows that sequence_by reads give no values.
 */
static void
distrust_days_read(const Survey *survey, const Job *job, const RangeSet *read, SliceBook *book)
{
	const ColumnMap *map = job->map;
	bool looks_back = map->nsequence == 0 || map->updates || map->overwrites || map->has_partial;
	TimeRange merged = {looks_back ? job->begin : ranges_hull(job->ranges).start,
						job->merged_until};
	const RangeSet *outside;

	if (merged.start >= merged.end)
		return;
	outside = ranges_intersect(read, ranges_holes(job->ranges, merged));
	for (int i = 0; i < outside->count; i++)
		mark_changed_days(survey, job, whole_days(survey->days, outside->ranges[i]), book);
}

/*
 * Under sequence_by it may also void a row by one that no run has merged. If that is taken back, no
 * day differs. So the next catch-up merges the days of void rows again.
 */
static void
distrust_void_days(const Survey *survey, const Source *source, TimeRange voided, SliceBook *book)
{
	TimeRange days = whole_days(survey->days, voided);

	for (int part = 0; part < source->nparts && days.start < days.end; part++)
	{
		List *slices = book_read(book, source->parts[part].label, survey->days, days);
		ListCell *cell;

		foreach(cell, slices)
			((Slice *) lfirst(cell))->is_stale = true;
		book_write(book, source->parts[part].label, days, slices);
	}
}

/* Marks and coverage go by all that a catch-up has found merged, not only by what it has read. */
static void
note_newest(const Job *job, const Digests *digests, int part, SourceTally *seen)
{
	Calendar *calendar = job->map->calendar;
	Instant clock = calendar_from_utc(calendar, job->clock);

	for (int i = digests->count - 1; i >= 0; i--)
	{
		Instant newest = digests->days[i].last;

		if (newest > clock)
			continue;
		seen->newest_past = Max(seen->newest_past, newest);
		seen->loaded[part] = Max(seen->loaded[part], calendar_to_utc(calendar, newest));
		return;
	}
}

/* For a job that has been written, before its marks and coverage are. */
void
survey_record(const Survey *survey, const Job *job, bool wrote, Outcome *outcome, State *state)
{
	const Source *source = job->map->source;
	Recording recording = {survey, job, wrote};
	SliceBook book = survey->book;
	bool is_complete = job->key_filter == NULL && job->is_catch_up;
	TimeRange days = {INSTANT_MIN, INSTANT_MAX};

	/* Another hash's sums are all marked as stale, and other places as unknown, so all days are
	 * written. */
	if (!job->is_catch_up && book.has_own_places)
		days = whole_days(survey->days, ranges_hull(survey->time));
	for (int part = 0; part < source->nparts; part++)
	{
		const char *label = source->parts[part].label;
		const Digests *digests = survey->parts ? &survey->parts[part] : &(Digests){0};
		List *slices = book_read(&survey->book, label, survey->days, days);

		book_write(&book, label, days, next_slices(&recording, slices, digests));
		if (is_complete)
			note_newest(job, digests, part, &outcome->seen);
	}
	book.top = next_top_rank(&survey->book, job, newest_merged(&book, source));
	book.has_own_hash = book.has_own_places = true;
	book.placed_by = places_signature(job->map);
	if (wrote && !job->is_catch_up)
		distrust_days_read(survey, job, outcome->read, &book);
	book.trimmed_before = survey->trimmed_before;
	if (is_complete || (job->key_filter == NULL && job->mode == MODE_FULL_REFRESH))
		book.assumed = NULL;
	else
		distrust_void_days(survey, source, outcome->voided, &book);
	state->slices = book_to_json(&book);
	if (survey->skips_nulls)
		state->settled = json_with_text(state->settled, "null_updated_at",
										job->map->def->option[OPTION_UPDATED_AT]);
}
