/*
 * winners.c
 *	  Picks each bucket's winner among one key's source rows.
 */
#include "postgres.h"

#include "engine/chain.h"
#include "miscadmin.h"

static int
compare_rows(const Layout *layout, Row *a, Row *b)
{
	if (layout->norder == 0)
		return 0;
	row_unpack(layout, a);
	row_unpack(layout, b);
	return compare_order(layout, a->values, a->nulls, b->values, b->nulls, false);
}

static bool
rows_conflict(const Layout *layout, Row *a, Row *b)
{
	if (a->item->kind != b->item->kind)
		return true;
	return a->item->kind == ITEM_ROW && row_difference(layout, a, b, COMPARE_TIE_BREAKERS) >= 0;
}

/* Among rows of one instant. The choice must not depend on the order in which they came. */
static void
settle(const Layout *layout, Row *rows, int count, Event *event)
{
	Row *best = &rows[0];

	for (Row *row = rows + 1; row < rows + count; row++)
	{
		int order = compare_rows(layout, row, best);

		CHECK_FOR_INTERRUPTS();
		if (order == 0)
			order = (row->item->kind == ITEM_ROW) - (best->item->kind == ITEM_ROW);
		if (order == 0)
			order = row_compare_bytes(layout, row, best);
		if (order > 0)
			best = row;
	}
	event->row = best;

	for (Row *row = rows; row < rows + count && !layout->def->pick_on_tie; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (compare_rows(layout, row, best) == 0 && rows_conflict(layout, row, best))
		{
			event->rival = row;
			break;
		}
	}
}

EventArray
winners_pick(const Layout *layout, Calendar *buckets, RowArray *source)
{
	EventArray winners = {palloc_rows(source->count, sizeof(Event)), 0};
	Row *rows = source->rows;

	for (int last = 0; last < source->count; last++)
	{
		TimeRange bucket = bucket_of(buckets, rows[last].item->at);
		Event *event = &winners.events[winners.count++];
		int first;

		CHECK_FOR_INTERRUPTS();
		while (last + 1 < source->count && rows[last + 1].item->at < bucket.end)
			last++;

		first = last;
		*event = (Event){.at = rows[last].item->at, .bucket = bucket, .row = &rows[last]};
		while (first > 0 && rows[first - 1].item->at == event->at)
			first--;
		if (first < last)
			settle(layout, &rows[first], last - first + 1, event);
		event->is_deletion = event->row->item->kind == ITEM_DELETION;
	}
	return winners;
}

void
winners_refuse_tie(const Layout *layout, const Event *event)
{
	Row *row = event->row;
	const char *when = "";

	if (layout->time_sql != NULL)
		when = psprintf(" at %s", instant_text(layout->calendar->type, row->item->at));
	ereport(
		ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		errmsg("source rows tie for key %s%s", row_key_text(layout, row), when),
		row->item->kind != event->rival->item->kind
			? errdetail("One meets deleted_when, and the other does not.")
			: errdetail(
				  "They differ in column \"%s\".",
				  layout->columns[row_difference(layout, row, event->rival, COMPARE_TIE_BREAKERS)]
					  .name),
		errhint("Set order_by to a column that orders them, or on_tie => 'pick'."));
}

void
refuse_beyond_current(const Layout *layout, const char *key, Instant at)
{
	ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("key %s has an event at %s, which is not before valid_to_current (%s)", key,
				   instant_text(layout->calendar->type, at),
				   instant_text(layout->calendar->type, layout->open_from)),
			errhint("Correct the row, or choose a later valid_to_current."));
}
