/*
 * refills.c
 *	  Tells a day that was emptied and refilled from one that was corrected or has grown.
 *
 * With as many rows as before, the sum of their places tells. With more, no sum can. So a few rows
 * stand witness for the others: each the lowest in some order of the hashes of their places. One is
 * there if the day's lowest in that order is the same, and gone if that is higher. Only if a new
 * row is lower is the day read again.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "slices/slices.h"

#define MAX_SEARCHED_RANGES 256

typedef struct Search
{
	DigestScan scan;
	Digests sought; /* a witness that has been seen is 0 */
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
	Digest *sought = digests_find(&search->sought, at);
	uint64 place;

	if (sought == NULL)
		return;
	place = digest_hash(&search->scan, slot).place;
	for (int i = 0; i < NWITNESSES; i++)
	{
		if (WITNESS_ORDER(place, i) == sought->lowest[i])
			sought->lowest[i] = 0;
	}
}

/* Sets "lacks_witness" in a source's digests. Those are of all its rows in some time. */
void
note_refills(const ColumnMap *map, int part, List *slices, const RangeSet *time, Digests *digests)
{
	Search search = {0};
	RangeSet *searched = ranges_empty();
	ListCell *cell;

	foreach(cell, slices)
	{
		const Slice *slice = lfirst(cell);
		const Digest *old = &slice->merged;
		Digest *now = digests_find(digests, old->first);

		if (old->lowest[0] == 0 || slice_has_shrunk(slice, now) ||
			memcmp(now->lowest, old->lowest, sizeof(old->lowest)) == 0 ||
			(now->rows == old->rows && now->sum == old->sum) ||
			!ranges_cover(time, old->first, old->last + 1))
			continue;
		for (int i = 0; i < NWITNESSES; i++)
			now->lacks_witness |= now->lowest[i] > old->lowest[i];
		if (now->lacks_witness)
			continue;
		digests_add(&search.sought, old);
		ranges_add(searched, old->first, old->last + 1);
	}
	if (searched->count == 0)
		return;
	ranges_limit(searched, MAX_SEARCHED_RANGES);
	search.scan = digest_scan_of(map, searched, false);
	query_each(digest_scan_sql(&search.scan, map->source->parts[part].from), look_at_row, &search);
	for (const Digest *day = search.sought.days; day < search.sought.days + search.sought.count;
		 day++)
	{
		for (int i = 0; i < NWITNESSES; i++)
			digests_find(digests, day->first)->lacks_witness |= day->lowest[i] != 0;
	}
}
