/*
 * compare.c
 *	  Comparing rows, and showing their keys in messages.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "rows/row.h"
#include "utils/datum.h"
#include "utils/guc.h"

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

/* The first column of a kind in which two rows of one key are not equal, or -1. */
int
row_difference(const ColumnMap *map, Row *a, Row *b, Compared compared)
{
	if (same_packed_data(a->packed, b->packed))
		return -1;
	row_unpack(map, a);
	row_unpack(map, b);

	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];
		bool wanted = compared == COMPARE_TRACKED		 ? column->tracked
					  : compared == COMPARE_TIE_BREAKERS ? column->breaks_tie
														 : column->kind == COLUMN_DEPARTED;

		if (!wanted)
			continue;
		if (column->equal == NULL || a->nulls[i] || b->nulls[i]
				? !row_same_bytes(map, a, b, i)
				: !DatumGetBool(FunctionCall2Coll(column->equal, column->type.collation,
												  a->values[i], b->values[i])))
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

/* Orders two rows of one instant: the greater wins, and NULL always loses. */
int
compare_order(const ColumnMap *map, const Datum *a, const bool *a_nulls, const Datum *b,
			  const bool *b_nulls, bool stored_only)
{
	for (int i = 0; i < map->norder; i++)
	{
		OrderKey *key = &map->order[i];
		int column = key->column;
		int order;

		/* What a stored row does not have cannot put it ahead. */
		if (stored_only && map->columns[column].attnum == InvalidAttrNumber)
			break;
		if (a_nulls[column] || b_nulls[column])
			order = b_nulls[column] - a_nulls[column];
		else if (key->descending)
			order = ApplySortComparator(b[column], false, a[column], false, &key->sort);
		else
			order = ApplySortComparator(a[column], false, b[column], false, &key->sort);
		if (order != 0)
			return order;
	}
	return 0;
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
