/*
 * row_array.c
 *	  Arrays of one key's rows.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "miscadmin.h"
#include "rows/row.h"

/* Keeps counts of rows, and of their events, within an int. */
#define MAX_KEY_ROWS (1 << 28)

/* Adds a row to an array, which may begin as all zeros. */
void
rows_append(RowArray *array, const PackedKey *key, const PackedRow *packed)
{
	if (unlikely(array->count == array->capacity))
	{
		CHECK_FOR_INTERRUPTS();
		if (array->count >= MAX_KEY_ROWS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("one key has more than %d rows in the range", MAX_KEY_ROWS),
					errhint("Merge shorter ranges, with scd2.backfill for example."));
		array->capacity = Max(array->capacity * 2, 8);
		array->rows = array->rows ? repalloc_huge(array->rows, array->capacity * sizeof(Row))
								  : palloc(array->capacity * sizeof(Row));
	}
	array->rows[array->count++] = (Row){key, packed, NULL, NULL};
}

static int
compare_times(const void *a, const void *b, void *arg)
{
	const PackedRow *x = ((const Row *) a)->packed;
	const PackedRow *y = ((const Row *) b)->packed;

	if (x->at == y->at)
		return (x->until > y->until) - (x->until < y->until);
	return x->at > y->at ? 1 : -1;
}

/* Puts rows in time order. Most often they come in it, or in exactly the opposite one. */
void
rows_sort(RowArray *array)
{
	Row *rows = array->rows;
	bool sorted = true;

	if (array->count < 2)
		return;
	if (rows[0].packed->at > rows[array->count - 1].packed->at)
	{
		for (int low = 0, high = array->count - 1; low < high; low++, high--)
		{
			Row row = rows[low];

			rows[low] = rows[high];
			rows[high] = row;
		}
	}
	for (int i = 1; i < array->count && sorted; i++)
		sorted = rows[i - 1].packed->at < rows[i].packed->at;
	if (!sorted)
		qsort_interruptible(rows, array->count, sizeof(Row), compare_times, NULL);
}

/*
 * Cuts sorted stored rows down to those that begin in a window, the last one before it and the
 * first one after it. Then a broken chain gives the same result whether its rows came from probes
 * or from a scan.
 */
RowArray
rows_trim(RowArray rows, TimeRange window)
{
	int first = 0;
	int end = rows.count;

	/* Such a row sorts first, and might belong anywhere. */
	if (rows.count > 0 && (rows.rows[0].packed->flags & ROW_NO_START))
		return rows;

	for (int i = 1; i < rows.count && rows.rows[i].packed->at < window.start; i++)
	{
		if (!packed_is_empty(rows.rows[i].packed) &&
			rows.rows[i].packed->at != rows.rows[i - 1].packed->at)
			first = i;
	}
	for (int i = rows.count - 2; i >= first && rows.rows[i].packed->at >= window.end; i--)
	{
		if (!packed_is_empty(rows.rows[i].packed))
			end = i + 1;
	}
	return first == 0 && end == rows.count
			   ? rows
			   : (RowArray){rows.rows + first, end - first, end - first};
}

/* Whether is_current is wrong in one of some stored rows. */
bool
rows_have_wrong_flag(RowArray rows)
{
	bool found = false;

	for (int i = 0; i < rows.count; i++)
		found |= (rows.rows[i].packed->flags & ROW_WRONG_CURRENT) != 0;
	return found;
}
