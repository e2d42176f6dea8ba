/*
 * rows.c
 *	  Arrays of one key's rows.
 */
#include "postgres.h"

#include "engine/grouper.h"
#include "miscadmin.h"

void
rows_append(RowArray *array, const PackedKey *key, const PackedRow *item)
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
	array->rows[array->count++] = (Row){key, item, NULL, NULL};
}

static int
compare_times(const void *a, const void *b, void *arg)
{
	const PackedRow *x = ((const Row *) a)->item;
	const PackedRow *y = ((const Row *) b)->item;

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
	if (rows[0].item->at > rows[array->count - 1].item->at)
	{
		for (int low = 0, high = array->count - 1; low < high; low++, high--)
		{
			Row row = rows[low];

			rows[low] = rows[high];
			rows[high] = row;
		}
	}
	for (int i = 1; i < array->count && sorted; i++)
		sorted = rows[i - 1].item->at < rows[i].item->at;
	if (!sorted)
		qsort_interruptible(rows, array->count, sizeof(Row), compare_times, NULL);
}
