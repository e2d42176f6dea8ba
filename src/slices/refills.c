/*
 * refills.c
 *	  Tells a day that was emptied and filled with other rows from one that was corrected or has
 *grown.
 *
 * With as many rows as before, the sum of their places tells. With more, no sum can. So one row
 *stands witness for the others: that whose place has the lowest hash. It is there if the day's
 *lowest hash is the same, and gone if that is higher. Only if a new row has a lower one is the day
 *read again.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "slices/slices.h"

#define MAX_SEARCHED_RANGES 256

typedef struct Search
{
	DigestScan scan;
	Digests sought;
	Digests *found;
} Search;

/* What the hashes of places depend on. Under other names or types, every row would seem to be gone.
 */
char *
places_signature(const ColumnMap *map)
{
	const Expression *updated_at = map->source->updated_at;
	List *items = list_make1(
		psprintf("%s %s", updated_at->column && !map->time_is_cast ? updated_at->column : "",
				 type_sql(map->calendar->type, -1)));
	ListCell *cell;

	foreach(cell, place_columns(map->source))
	{
		ColumnType type = source_type_of(map->source, lfirst(cell));

		items = lappend(items,
						psprintf("%s %s", (char *) lfirst(cell), type_sql(type.type, type.typmod)));
	}
	return list_text(items);
}

static void
look_at_row(void *arg, TupleTableSlot *slot)
{
	Search *search = arg;
	Instant at = instant_from_datum(search->scan.days->type, slot->tts_values[DIGEST_TIME]);
	const Digest *sought = digests_find(&search->sought, at);

	if (sought != NULL && digest_hash(&search->scan, slot).place == sought->lowest)
		digests_find(search->found, at)->lacks_witness = false;
}

/* Sets "lacks_witness" in a source's digests. Those are of all its rows in some time. */
void
note_refills(const ColumnMap *map, int part, List *slices, const RangeSet *time, Digests *digests)
{
	Search search = {.found = digests};
	RangeSet *searched = ranges_empty();
	ListCell *cell;

	foreach(cell, slices)
	{
		const Slice *slice = lfirst(cell);
		const Digest *old = &slice->merged;
		Digest *now = digests_find(digests, old->first);

		if (old->lowest == 0 || slice_has_shrunk(slice, now) || now->lowest == old->lowest ||
			(now->rows == old->rows && now->sum == old->sum) ||
			!ranges_cover(time, old->first, old->last + 1))
			continue;
		now->lacks_witness = true;
		if (now->lowest > old->lowest)
			continue;
		digests_add(&search.sought, old);
		ranges_add(searched, old->first, old->last + 1);
	}
	if (searched->count == 0)
		return;
	ranges_limit(searched, MAX_SEARCHED_RANGES);
	search.scan = digest_scan_of(map, searched, false);
	query_each(digest_scan_sql(&search.scan, map->source->parts[part].from), look_at_row, &search);
}
