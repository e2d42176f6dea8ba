/*
 * slice_list.h
 *	  What has been merged of each source and day, and the form in which the state keeps that.
 */
#ifndef SCD2_SLICE_LIST_H
#define SCD2_SLICE_LIST_H

#include "slices/digests.h"
#include "utils/jsonb.h"

/* One day of one source. */
typedef struct Slice
{
	/* The rows that runs last saw there, except that "first" and "last" include rows that left. */
	Digest merged;

	int64 most;	   /* the day has lost rows while it has fewer than this */
	bool is_stale; /* it must be merged again, whatever its digest */
	bool is_mixed; /* rows may have come after others left, so it has had more than "most" in all */
} Slice;

/* The state's member "slices". */
typedef struct SliceBook
{
	bool has_own_hash;		/* otherwise no sum says anything */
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

/* Whether rows that were merged have left a day. "now" is NULL if it has none. */
static inline bool
slice_has_lost_rows(const Slice *slice, const Digest *now)
{
	return now == NULL || now->rows < slice->most || now->first > slice->merged.first ||
		   now->last < slice->merged.last;
}

#endif
