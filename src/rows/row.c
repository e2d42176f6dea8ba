/*
 * row.c
 *	  Packing and unpacking rows.
 *
 * The format is a bitmap of NULLs and then the values, much as in a heap tuple, but with no header
 * and no padding before values passed by value. heap_form_minimal_tuple() would allocate for each
 * row, and would not give one key the same bytes however it was toasted.
 *
 * Outside the key, TOAST pointers are kept. They are good under the run's snapshot and locks.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/ranges.h"
#include "rows/pack.h"

/* Packs a value that has no short header, and returns the new end of the buffer. */
char *
pack_varlena(Packer out, const Column *column, struct varlena *value, bool is_key)
{
	struct varlena *given = value;

	if (VARATT_IS_EXTERNAL(value) ? is_key || !VARATT_IS_EXTERNAL_ONDISK(value)
								  : is_key && VARATT_IS_COMPRESSED(value))
		value = detoast_attr(value);

	if (VARATT_IS_1B(value))
		pack_short(&out, value, VARSIZE_ANY(value));
	else if (column->packable && VARATT_CAN_MAKE_SHORT(value))
	{
		size_t size = VARATT_CONVERTED_SHORT_SIZE(value);
		char *place;

		packer_make_room(&out, size);
		place = packer_take(&out, size);
		SET_VARSIZE_SHORT(place, size);
		copy_short(place + VARHDRSZ_SHORT, VARDATA(value), size - VARHDRSZ_SHORT);
	}
	else
		pack_aligned(&out, value, VARSIZE(value), column->align);

	if (value != given)
		pfree(value);
	return out.next;
}

static inline Datum
unpack_by_value(const char *place, int length)
{
	Datum whole;
	int32 word;
	int16 half;

	if (length == sizeof(Datum))
		return *(Datum *) memcpy(&whole, place, sizeof(whole));
	if (length == sizeof(int32))
		return Int32GetDatum(*(int32 *) memcpy(&word, place, sizeof(word)));
	if (length == sizeof(int16))
		return Int16GetDatum(*(int16 *) memcpy(&half, place, sizeof(half)));
	return CharGetDatum(*place);
}

static void
unpack(const Column *columns, int count, const char *data, Datum *values, bool *nulls)
{
	size_t offset = (count + BITS_PER_BYTE - 1) / BITS_PER_BYTE;

	for (int i = 0; i < count; i++)
	{
		const Column *column = &columns[i];

		nulls[i] = (data[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE)) & 1;
		if (nulls[i])
			values[i] = 0;
		else if (column->by_value)
		{
			values[i] = unpack_by_value(data + offset, column->length);
			offset += column->length;
		}
		else
		{
			offset = att_align_pointer(offset, column->align, column->length, data + offset);
			values[i] = PointerGetDatum(data + offset);
			offset = att_addlength_pointer(offset, column->length, data + offset);
		}
	}
}

/*
 * These four take arrays in the order of the map, which starts with the key. Packing appends to
 * the buffer, whose length must be aligned, and returns the offset at which it began.
 */
int
pack_key(const ColumnMap *map, const Datum *values, const bool *nulls, StringInfo out)
{
	int start = out->len;
	Packer packer = packer_begin(map, out);

	packer_put_key(&packer, map, values, nulls);
	packer_end(&packer);
	return start;
}

/* Packs the columns outside the key. "at" is the row's instant. */
int
pack_others(const ColumnMap *map, const Datum *values, const bool *nulls, Instant at,
			StringInfo out)
{
	int start = out->len;
	Packer packer = packer_begin(map, out);

	packer_put_others(&packer, map, values, nulls, at);
	packer_end(&packer);
	return start;
}

/* Sets the key's values, which point into the packed key. */
void
unpack_key(const ColumnMap *map, const PackedKey *key, Datum *values, bool *nulls)
{
	unpack(map->columns, map->nkeys, key->data, values, nulls);
}

/* Sets the values outside the key, which point into the packed row. */
void
unpack_others(const ColumnMap *map, const PackedRow *packed, Datum *values, bool *nulls)
{
	int skip = map->nkeys;
	int relative = map->relative_column;
	Oid type = map->calendar->type;

	unpack(map->columns + skip, map->ncolumns - skip, packed->data, values + skip, nulls + skip);
	if (relative < 0 || nulls[relative])
		return;
	values[relative] += instant_to_datum(type, packed->at);
	if (type == DATEOID)
		values[relative] = DateADTGetDatum(DatumGetDateADT(values[relative]));
}

/* Packs a key into memory of its own. */
PackedKey *
packed_key_create(const ColumnMap *map, const Datum *values, const bool *nulls, StringInfo scratch)
{
	PackedKey *key;

	scratch->len = 0;
	pack_key(map, values, nulls, scratch);
	key = palloc(PACKED_KEY_SIZE(scratch->len));
	key->size = scratch->len;
	memcpy(key->data, scratch->data, key->size);
	return key;
}

/* Gives a row its values, if it has none yet, and returns it. */
Row *
row_unpack(const ColumnMap *map, Row *row)
{
	if (row->values == NULL)
	{
		row->values = palloc(map->ncolumns * (sizeof(Datum) + sizeof(bool)));
		row->nulls = (bool *) (row->values + map->ncolumns);
		unpack_key(map, row->key, row->values, row->nulls);
		unpack_others(map, row->packed, row->values, row->nulls);
	}
	return row;
}

/* A copy of a row whose values may be changed. It keeps the original's header. */
Row *
row_derive(const ColumnMap *map, Row *row)
{
	Row *copy = palloc(sizeof(Row) + map->ncolumns * (sizeof(Datum) + sizeof(bool)));

	*copy = (Row){row->key, row->packed, (Datum *) (copy + 1), .is_derived = true};
	copy->nulls = (bool *) (copy->values + map->ncolumns);
	row_unpack(map, row);
	memcpy(copy->values, row->values, map->ncolumns * sizeof(Datum));
	memcpy(copy->nulls, row->nulls, map->ncolumns * sizeof(bool));
	return copy;
}
