/*
 * winners.c
 *	  Picks each bucket's winner among one key's source rows.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "chain/chain.h"
#include "miscadmin.h"

static int
compare_rows(const ColumnMap *map, Row *a, Row *b)
{
	if (map->norder == 0)
		return 0;
	row_unpack(map, a);
	row_unpack(map, b);
	return compare_order(map, a->values, a->nulls, b->values, b->nulls, false);
}

/* A total order of rows of one instant, which does not depend on the order in which they came. */
static int
rank_rows(const void *a, const void *b, void *map)
{
	Row *x = (Row *) a;
	Row *y = (Row *) b;
	int order = compare_rows(map, x, y);

	if (order == 0)
		order = (x->packed->kind == ROW_SOURCE) - (y->packed->kind == ROW_SOURCE);
	return order != 0 ? order : row_compare_bytes(map, x, y);
}

/* Puts rows of one instant in order. */
void
rows_rank(const ColumnMap *map, Row *rows, int count)
{
	/* The sort moves rows about, so what it unpacked might be lost. */
	for (int i = 0; i < count && count > 1; i++)
		row_unpack(map, &rows[i]);
	qsort_interruptible(rows, count, sizeof(Row), rank_rows, unconstify(ColumnMap *, map));
}

/* Whether two rows of one instant are in no order, and differ in what "compared" picks. */
bool
rows_tie(const ColumnMap *map, Row *a, Row *b, Compared compared)
{
	if (compare_rows(map, a, b) != 0)
		return false;
	if (a->packed->kind != b->packed->kind)
		return true;
	return a->packed->kind == ROW_SOURCE && row_difference(map, a, b, compared) >= 0;
}

/* The first partial column to which two rows give different values, or -1. */
static int
find_contradiction(const ColumnMap *map, Row *a, Row *b)
{
	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		if (map->columns[i].is_partial && !row_says_unchanged(map, a, i) &&
			!row_says_unchanged(map, b, i) && row_values_differ(map, a, b, i))
			return i;
	}
	return -1;
}

/*
 * Rows that nothing orders are one edit, to which each may give some of the partial columns. They
 * tie if only some are deletions, or if two give a column different values.
 */
static void
vet_edit(const ColumnMap *map, Row *first, Row *end, Event *event)
{
	if (first->packed->kind != end[-1].packed->kind)
	{
		event->tied = end - 1;
		event->rival = first;
	}
	for (int i = map->nkeys; i < map->ncolumns && first->packed->kind == ROW_SOURCE; i++)
	{
		Row *giver = NULL;

		for (Row *row = first; row < end && map->columns[i].is_partial; row++)
		{
			CHECK_FOR_INTERRUPTS();
			if (row_says_unchanged(map, row, i))
				continue;
			if (giver != NULL && row_values_differ(map, giver, row, i))
			{
				event->tied = row;
				event->rival = giver;
				return;
			}
			giver = row;
		}
	}
}

/* With partial columns, all of a bucket's rows count, and so does the order among any of them. */
static void
order_losers(const ColumnMap *map, Event *event)
{
	Row *end = event->rows.rows + event->rows.count;

	for (Row *first = event->rows.rows, *next; first < end; first = next)
	{
		for (next = first + 1; next < end && next->packed->at == first->packed->at; next++)
			;
		if (next - first == 1)
			continue;
		rows_rank(map, first, (int) (next - first));
		for (Row *edit = first, *after; edit < next && !map->def->pick_on_tie; edit = after)
		{
			for (after = edit + 1; after < next && compare_rows(map, edit, after) == 0; after++)
				;
			vet_edit(map, edit, after, event);
		}
	}
}

/* Picks the winner among rows of one instant. */
static void
settle(const ColumnMap *map, Row *rows, int count, Event *event)
{
	Row *best = &rows[0];

	for (Row *row = rows + 1; row < rows + count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (rank_rows(row, best, unconstify(ColumnMap *, map)) > 0)
			best = row;
	}
	event->row = best;

	for (Row *row = rows; row < rows + count && !map->def->pick_on_tie; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (rows_tie(map, row, best, COMPARE_TIE_BREAKERS))
		{
			event->tied = best;
			event->rival = row;
			break;
		}
	}
}

/* One event for each bucket in which a key's sorted source rows lie: that of its last row. */
EventArray
winners_pick(const ColumnMap *map, Calendar *buckets, RowArray *source)
{
	EventArray winners = {palloc_rows(source->count, sizeof(Event)), 0};
	Row *rows = source->rows;

	for (int last = 0; last < source->count; last++)
	{
		TimeRange bucket = bucket_of(buckets, rows[last].packed->at);
		Event *event = &winners.events[winners.count++];
		int begin = last;
		int first;

		CHECK_FOR_INTERRUPTS();
		while (last + 1 < source->count && rows[last + 1].packed->at < bucket.end)
			last++;

		first = last;
		*event = (Event){.at = rows[last].packed->at,
						 .bucket = bucket,
						 .row = &rows[last],
						 .rows = {&rows[begin], last - begin + 1}};
		if (map->has_partial)
			order_losers(map, event);
		while (first > 0 && rows[first - 1].packed->at == event->at)
			first--;
		if (first < last)
			settle(map, &rows[first], last - first + 1, event);
		event->is_deletion = event->row->packed->kind == ROW_DELETION;
	}
	return winners;
}

/* The name of a column in which two tied rows differ. */
static const char *
tied_column(const ColumnMap *map, Row *a, Row *b)
{
	int column = row_difference(map, a, b, COMPARE_TIE_BREAKERS);

	return map->columns[column >= 0 ? column : find_contradiction(map, a, b)].name;
}

/* Raises the error for an event that has a rival. */
void
winners_refuse_tie(const ColumnMap *map, const Event *event)
{
	Row *row = event->tied;
	const char *when = "";

	if (map->time_sql != NULL)
		when = psprintf(" at %s", instant_text(map->calendar->type, row->packed->at));
	ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("source rows tie for key %s%s", row_key_text(map, row), when),
			row->packed->kind != event->rival->packed->kind
				? errdetail("One meets deleted_when, and the other does not.")
				: errdetail("They differ in column \"%s\".", tied_column(map, row, event->rival)),
			errhint("Set order_by to a column that orders them, or on_tie => 'pick'.%s",
					map->time_sql == NULL ? " If the source is a log, give updated_at." : ""));
}

/* Raises the error for an event that would look like the end of an open version. */
void
refuse_beyond_current(const ColumnMap *map, const char *key, Instant at)
{
	ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("key %s has an event at %s, which is not before valid_to_current (%s)", key,
				   instant_text(map->calendar->type, at),
				   instant_text(map->calendar->type, map->form.open_from)),
			errhint("Correct the row, or choose a later valid_to_current."));
}
