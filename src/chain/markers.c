/*
 * markers.c
 *	  A marker takes the deleting row's ignore_cols where they are not NULL, so it says who deleted.
 *
 * chain_build() gives a marker the values of the version before it. If a late row has changed that
 * version, the marker must keep what the deleting row gave it, and follow in the rest. A stored
 * value that differs from the old version's was given. Of one that is the same, only the source can
 * tell: the last editor may have been the one who deleted.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"
#include "miscadmin.h"

static bool
has_value(const ColumnMap *map, Row *row, int column)
{
	return row != NULL && !row_unpack(map, row)->nulls[column];
}

/* Whether a stored marker's value came from the deleting row, which is NULL if not at hand. */
static bool
was_given(const Carrier *carrier, Row *stored, Row *deleting, int column)
{
	const ColumnMap *map = carrier->map;
	TimeRange bucket = bucket_of(map->calendar, stored->packed->at);

	if (has_value(map, deleting, column) ||
		!same_value(map, stored, stored_predecessor(carrier->chain, stored), column))
		return true;
	(void) carry_require(carrier, bucket.start, bucket.end);
	return false;
}

/* "event" is the source's deletion at the marker's instant, or NULL. */
static void
sign_marker(const Carrier *carrier, Version *marker, const Event *event)
{
	const ColumnMap *map = carrier->map;
	Row *deleting = event ? event->row : NULL;
	bool is_applied = event != NULL && event->fate == EVENT_APPLIED;
	Row *giver = is_applied ? deleting : marker->stored;
	Row *own = NULL;

	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		if (map->columns[i].signs_marker && has_value(map, giver, i) &&
			!same_value(map, marker->row, giver, i) &&
			(is_applied || was_given(carrier, giver, deleting, i)))
			marker->row = with_value(map, marker->row, &own, giver, i);
	}
}

/* Sets the ignore_cols of each marker, or says in the chain which source rows that takes. */
void
sign_markers(const Carrier *carrier)
{
	const Chain *chain = carrier->chain;
	const Event *event = carrier->events.events;
	int left = carrier->events.count;

	for (Version *version = chain->versions; version < chain->versions + chain->count; version++)
	{
		CHECK_FOR_INTERRUPTS();
		/* One that stays as it is stored has its values already. */
		if (!version->is_marker || version->row->packed->kind == ROW_MARKER)
			continue;
		for (; left > 0 && event->at < version->from; left--)
			event++;
		sign_marker(carrier, version,
					left > 0 && event->at == version->from && event->is_deletion ? event : NULL);
	}
}
