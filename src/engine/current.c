/*
 * current.c
 *	  The event, if any, that a key's present row amounts to under "timestamp" and "check".
 */
#include "postgres.h"

#include "engine/strategies.h"
#include "utils/lsyscache.h"

static Row *
live_version(RowArray stored)
{
	Row *last = stored.count > 0 ? &stored.rows[stored.count - 1] : NULL;

	return last && last->item->kind == ITEM_VERSION && last->item->until == INSTANT_MAX ? last
																						: NULL;
}

/* Compares in the type of updated_at, which may be finer than that of valid_from. */
static bool
timestamp_has_moved(const Job *job, Row *source, Row *stored)
{
	const Layout *layout = job->layout;
	int column = layout->updated_column;
	Oid type = getBaseType(layout->columns[column].type.type);
	Instant now = instant_from_datum(type, row_unpack(layout, source)->values[column]);
	Instant before;

	if (row_unpack(layout, stored)->nulls[column])
		return source->item->at > stored->item->at;
	before = instant_from_datum(type, stored->values[column]);
	return now > before || (now < before && before > instant_convert(job->as_of, TIMESTAMPTZOID,
																	 type, layout->def->zone));
}

/* Needs only the key's open row. */
bool
current_has_event(const Job *job, const Event *winner, RowArray stored)
{
	const Layout *layout = job->layout;
	Row *live = live_version(stored);

	if (winner == NULL)
		return live != NULL && deletes_missing_keys(layout->def);
	if (winner->is_deletion || live == NULL)
		return winner->is_deletion == (live != NULL);
	if (same_packed_data(winner->row->item, live->item))
		return false;
	if (layout->def->strategy == STRATEGY_TIMESTAMP && !timestamp_has_moved(job, winner->row, live))
		return false;
	return !layout->tracks || row_difference(layout, winner->row, live, COMPARE_TRACKED) >= 0;
}

/* Whether timing an event takes more than the key's open row. */
bool
current_needs_history(Instant as_of, RowArray open)
{
	return open.count == 0 || open.rows[open.count - 1].item->at >= as_of;
}

/* Times a change after the key's last event, pruning those that leave it no room. */
static Instant
time_change(Instant as_of, Instant updated_at, RowArray stored, RangeSet *pruned)
{
	Instant next = INSTANT_MAX;

	for (int i = stored.count - 1; i >= 0; i--)
	{
		const PackedRow *item = stored.rows[i].item;
		Instant events[] = {item->until, item->at};

		if (item_is_empty(item))
			continue;
		for (int j = item->until < next ? 0 : 1; j < 2; j++)
		{
			if (updated_at > events[j])
				return updated_at;
			if (as_of > events[j])
				return as_of;
			ranges_add(pruned, events[j], INSTANT_MAX);
		}
		next = item->at;
	}
	return updated_at;
}

/* For a key that current_has_event(). "as_of" is on the layout's clock. */
EventArray
current_events(const Job *job, Instant as_of, const Event *winner, RowArray stored,
			   RangeSet *pruned)
{
	const Layout *layout = job->layout;
	Event *event = palloc0(sizeof(Event));
	Row *live = live_version(stored);

	event->is_deletion = winner == NULL || winner->is_deletion;
	if (event->is_deletion && live == NULL)
		return (EventArray){event, 0};
	if (event->is_deletion && as_of <= live->item->at)
	{
		if (!job->only_counts)
			ereport(
				WARNING,
				errmsg("the deletion of key %s waits for a later run", row_key_text(layout, live)),
				errdetail("Its open version begins at %s, which is not before as_of (%s).",
						  instant_text(layout->calendar->type, live->item->at),
						  instant_text(layout->calendar->type, as_of)));
		return (EventArray){event, 0};
	}

	event->at = as_of;
	if (!event->is_deletion)
	{
		event->row = winner->row;
		event->at = time_change(as_of, layout->time_sql ? winner->at : as_of, stored, pruned);
	}
	if (event->at >= layout->open_from)
		refuse_beyond_current(layout, row_key_text(layout, event->row ? event->row : live),
							  event->at);
	event->bucket = (TimeRange){event->at, event->at + 1};
	return (EventArray){event, 1};
}
