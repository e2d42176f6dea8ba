/*
 * slice_list.h
 *	  What has been merged of each source and day, and the form in which the state keeps that.
 */
#ifndef SCD2_SLICE_LIST_H
#define SCD2_SLICE_LIST_H

#include "read/digests.h"
#include "utils/jsonb.h"

/* One day of one source. */
typedef struct Slice
{
	/* The rows that runs last saw there, except that "first" and "last" include rows that left, and
	 * that "places" and "lowest" are of the day before it lost any. Either of those is 0 if it is
	 * unknown. */
	Digest merged;

	int64 most;	   /* the day has lost rows while it has fewer than this */
	bool is_stale; /* it must be merged again, whatever its digest */
	bool is_mixed; /* rows may have come after others left, so it has had more than "most" in all */
} Slice;

/* The state's member "slices". */
typedef struct SliceBook
{
	bool has_own_hash;		/* otherwise no sum says anything */
	char *placed_by;		/* the columns of a row's place, with their types; or NULL */
	bool has_own_places;	/* those are the source's today; not stored */
	Jsonb *top;				/* see top_rank.c; or NULL */
	bool unfollowed;		/* the target has rows from before its source was compared by day */
	Instant trimmed_before; /* a prune has spared rows that left before this; or INSTANT_MIN */
	Jsonb *assumed;			/* by source, the instant before which rows count as merged; or NULL */
	Jsonb *days;			/* by source, its slices as text; or NULL */
} SliceBook;

extern SliceBook book_from_json(Jsonb *json);
extern Jsonb *book_to_json(const SliceBook *book);
extern List *book_read(const SliceBook *book, const char *label, Calendar *days, TimeRange within);
extern Instant book_newest(const SliceBook *book, const char *label);
extern void book_write(SliceBook *book, const char *label, TimeRange within, List *slices);

/* Whether a day had each of its present rows several times, and no other. */
static inline bool
slice_was_repeated(const Slice *slice, const Digest *now)
{
	const Digest *old = &slice->merged;

	return slice->most == old->rows && old->rows % now->rows == 0 &&
		   ((now->sum * (old->rows / now->rows)) & ROW_HASH_MASK) == old->sum;
}

/* Whether a day has fewer rows than were merged, or a shorter time. "now" is NULL if it has none.
 */
static inline bool
slice_has_shrunk(const Slice *slice, const Digest *now)
{
	return now == NULL || (now->rows < slice->most && !slice_was_repeated(slice, now)) ||
		   now->first > slice->merged.first || now->last < slice->merged.last;
}

/* Whether rows that were merged have left a day, even if others have come. See refills.c. */
static inline bool
slice_has_lost_rows(const Slice *slice, const Digest *now)
{
	const Digest *old = &slice->merged;

	return slice_has_shrunk(slice, now) || now->lacks_witness ||
		   (now->rows == slice->most && old->places != 0 && now->places != old->places);
}

#endif
