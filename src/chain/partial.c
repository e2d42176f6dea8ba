/*
 * partial.c
 *	  Fills in the columns in which a source row says "as before".
 */
#include "postgres.h"

#include "chain/chain.h"

/*
 * The row of an event's bucket that has the last word on a column. It returns false if all of them
 * leave the column as it was, and sets "row" to NULL if a deletion has cleared it.
 */
bool
event_supplies(const ColumnMap *map, const Event *event, int column, Row **row)
{
	*row = event->row;
	if (event->is_filled || !map->columns[column].is_partial)
		return true;
	for (int i = event->rows.count - 1; i >= 0; i--)
	{
		*row = row_unpack(map, &event->rows.rows[i]);
		if ((*row)->packed->kind == ROW_DELETION)
			*row = NULL;
		if (*row == NULL || !row_says_unchanged(map, *row, column))
			return true;
	}

	/* Carried columns get a bucket in one load, so a deletion that the source lacks is void. */
	*row = NULL;
	return event->follows_deletion && map->columns[column].carry == CARRY_NONE;
}

/* Whether two rows have the same bytes in a column. NULL stands for a row of NULLs. */
bool
same_value(const ColumnMap *map, Row *a, Row *b, int column)
{
	if (a == NULL || b == NULL)
		return a == b || row_unpack(map, a ? a : b)->nulls[column];
	if (a == b)
		return true;
	row_unpack(map, a);
	row_unpack(map, b);

	/* A value that was inherited or carried is the very same datum. */
	return (a->values[column] == b->values[column] && a->nulls[column] == b->nulls[column]) ||
		   row_same_bytes(map, a, b, column);
}

/*
 * Returns a row that has another's value in a column, where NULL stands for a row of NULLs. Unless
 * "row" is "own", a copy that the caller made before, it is left as it is.
 */
Row *
with_value(const ColumnMap *map, Row *row, Row **own, Row *other, int column)
{
	Assert(row != NULL);
	if (row == other || (row != *own && same_value(map, row, other, column)))
		return row;
	if (other != NULL)
		row_unpack(map, other);
	if (row != *own)
		row = *own = row_derive(map, row);
	row->nulls[column] = other == NULL || other->nulls[column];
	row->values[column] = other ? other->values[column] : 0;
	return row;
}

/*
 * An event's row with nothing left out. What its bucket does not supply comes from "before", the
 * version that it follows, or NULL.
 *
 * The source may have lost earlier rows of the bucket, as a staging table does. So if the bucket
 * has a "stored" version that differs from the one it followed, "stored_before", that value was
 * supplied in the bucket, and stays.
 */
Row *
partial_fill(const ColumnMap *map, const Event *event, Row *before, Row *stored, Row *stored_before)
{
	Row *row = event->row;
	Row *own = NULL;

	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		Row *supplier;

		if (!map->columns[i].is_partial)
			continue;
		if (!event_supplies(map, event, i, &supplier))
			supplier =
				stored != NULL && !same_value(map, stored, stored_before, i) ? stored : before;
		row = with_value(map, row, &own, supplier, i);
	}
	return row;
}
