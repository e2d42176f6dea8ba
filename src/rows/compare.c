/*
 * compare.c
 *	  Comparing rows, and showing their keys in messages.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "mb/pg_wchar.h"
#include "rows/row.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* Of a key's value in a message. */
#define MAX_SHOWN_BYTES 200

/* Whether two unpacked rows have the same bytes in a column, once detoasted. */
bool
row_same_bytes(const ColumnMap *map, Row *a, Row *b, int column)
{
	if (a->nulls[column] || b->nulls[column])
		return a->nulls[column] == b->nulls[column];
	return datum_image_eq(a->values[column], b->values[column], map->columns[column].by_value,
						  map->columns[column].length);
}

static inline bool
is_compared(const Column *column, Compared compared)
{
	switch (compared)
	{
		case COMPARE_TRACKED:
			return column->tracked;
		case COMPARE_IDENTIFYING:
			return column->identifies;
		case COMPARE_INHERITED:
			return column->is_partial && column->carry == CARRY_NONE;
		case COMPARE_TIE_BREAKERS:
			return column->breaks_tie && !column->is_partial;
		default:
			return column->kind == COLUMN_DEPARTED;
	}
}

/* Some types' functions leave detoasted copies behind, so each call has memory of its own. */
static inline void
end_comparison(const ColumnMap *map, MemoryContext previous)
{
	MemoryContextSwitchTo(previous);
	if (!map->scratch->isReset)
		MemoryContextReset(map->scratch);
}

static bool
values_are_equal(const ColumnMap *map, const Column *column, Datum a, Datum b)
{
	MemoryContext previous = MemoryContextSwitchTo(map->scratch);
	bool equal = DatumGetBool(FunctionCall2Coll(column->equal, column->type.collation, a, b));

	end_comparison(map, previous);
	return equal;
}

/* Whether two unpacked rows are not equal in a column. */
bool
row_values_differ(const ColumnMap *map, Row *a, Row *b, int position)
{
	const Column *column = &map->columns[position];

	if (column->equal == NULL || a->nulls[position] || b->nulls[position])
		return !row_same_bytes(map, a, b, position);
	return !values_are_equal(map, column, a->values[position], b->values[position]);
}

/* The first column of a kind in which two rows of one key are not equal, or -1. */
int
row_difference(const ColumnMap *map, Row *a, Row *b, Compared compared)
{
	if (!a->is_derived && !b->is_derived && same_packed_data(a->packed, b->packed))
		return -1;
	row_unpack(map, a);
	row_unpack(map, b);

	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];

		/* A value that was inherited is the very same datum. */
		if (!is_compared(column, compared) ||
			(a->values[i] == b->values[i] && a->nulls[i] == b->nulls[i]))
			continue;
		if (row_values_differ(map, a, b, i))
			return i;
	}
	return -1;
}

static int
compare_value_bytes(const Column *column, Datum a, Datum b)
{
	struct varlena *x;
	struct varlena *y;
	int order;

	if (column->by_value)
		return (a > b) - (a < b);
	if (column->length > 0)
		return memcmp(DatumGetPointer(a), DatumGetPointer(b), column->length);

	x = PG_DETOAST_DATUM_PACKED(a);
	y = PG_DETOAST_DATUM_PACKED(b);
	order = memcmp(VARDATA_ANY(x), VARDATA_ANY(y), Min(VARSIZE_ANY_EXHDR(x), VARSIZE_ANY_EXHDR(y)));
	if (order == 0)
		order = (int) VARSIZE_ANY_EXHDR(x) - (int) VARSIZE_ANY_EXHDR(y);
	if (PointerGetDatum(x) != a)
		pfree(x);
	if (PointerGetDatum(y) != b)
		pfree(y);
	return order;
}

/* An order of rows of any types that depends on their values alone. */
int
row_compare_bytes(const ColumnMap *map, Row *a, Row *b)
{
	int order = 0;

	row_unpack(map, a);
	row_unpack(map, b);
	for (int i = 0; i < map->ncolumns && order == 0; i++)
	{
		if (a->nulls[i] || b->nulls[i])
			order = b->nulls[i] - a->nulls[i];
		else
			order = compare_value_bytes(&map->columns[i], a->values[i], b->values[i]);
	}
	return order;
}

static inline int
compare_by_key(const ColumnMap *map, OrderKey *key, const Datum *a, const bool *a_nulls,
			   const Datum *b, const bool *b_nulls)
{
	int column = key->column;
	MemoryContext previous;
	int order;

	if (a_nulls[column] || b_nulls[column])
		return b_nulls[column] - a_nulls[column];
	previous = MemoryContextSwitchTo(map->scratch);
	order = key->descending ? ApplySortComparator(b[column], false, a[column], false, &key->sort)
							: ApplySortComparator(a[column], false, b[column], false, &key->sort);
	end_comparison(map, previous);
	return order;
}

/* Orders two rows of one instant: the greater wins, and NULL always loses. */
int
compare_order(const ColumnMap *map, const Datum *a, const bool *a_nulls, const Datum *b,
			  const bool *b_nulls, bool stored_only)
{
	int order = 0;

	for (OrderKey *key = map->order; key < map->order + map->norder && order == 0; key++)
	{
		/* What a stored row does not have cannot put it ahead. */
		if (stored_only && map->columns[key->column].attnum == InvalidAttrNumber)
			break;
		order = compare_by_key(map, key, a, a_nulls, b, b_nulls);
	}
	return order;
}

/*
 * Orders two rows by sequence_by and order_by, without the times that break its ties. In a stored
 * row, a column that is not stored is NULL, and so loses.
 */
int
compare_by_order_by(const ColumnMap *map, Row *a, Row *b)
{
	OrderKey *key = map->order + map->time_is_cast;
	int order = 0;

	row_unpack(map, a);
	row_unpack(map, b);
	for (; key < map->order + map->norder - (map->loaded_column >= 0) && order == 0; key++)
		order = compare_by_key(map, key, a->values, a->nulls, b->values, b->nulls);
	return order;
}

/* Orders two rows by sequence_by alone. */
int
compare_by_sequence(const ColumnMap *map, Row *a, Row *b)
{
	int order = 0;

	row_unpack(map, a);
	row_unpack(map, b);
	for (int i = 0; i < map->nsequence && order == 0; i++)
		order = compare_by_key(map, &map->sequence[i], a->values, a->nulls, b->values, b->nulls);
	return order;
}

/* A key for a message: (account, asset)=(G42, null) */
char *
key_text(const ColumnMap *map, const Datum *values, const bool *nulls)
{
	List *parts = NIL;

	for (int i = 0; i < map->nkeys; i++)
	{
		char *text = nulls[i] ? "null" : value_text(map->columns[i].type.type, values[i]);

		if (strlen(text) > MAX_SHOWN_BYTES)
			text = psprintf(
				"%s...", pnstrdup(text, pg_mbcliplen(text, (int) strlen(text), MAX_SHOWN_BYTES)));
		parts = lappend(parts, text);
	}
	return psprintf("(%s)=(%s)", name_list_text(column_map_key_names(map)), list_text(parts));
}

/* A row's key for a message. */
char *
row_key_text(const ColumnMap *map, Row *row)
{
	row_unpack(map, row);
	return key_text(map, row->values, row->nulls);
}
