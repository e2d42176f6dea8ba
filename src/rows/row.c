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

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "base/compat.h"
#include "base/ranges.h"
#include "port/pg_bitutils.h"
#include "rows/row.h"
#include "utils/guc.h"

/* The end of a buffer, which the compiler can keep in registers while bytes are stored. */
typedef struct Cursor
{
	StringInfo buffer;
	char *next;
	char *end;
} Cursor;

static pg_attribute_always_inline Cursor
cursor_at_end(StringInfo buffer)
{
	return (Cursor){buffer, buffer->data + buffer->len, buffer->data + buffer->maxlen};
}

static pg_attribute_always_inline char *
reserve(Cursor *out, size_t size)
{
	if (unlikely(size >= (size_t) (out->end - out->next)))
	{
		out->buffer->len = (int) (out->next - out->buffer->data);
		enlargeStringInfo(out->buffer, (int) size);
		*out = cursor_at_end(out->buffer);
	}
	out->next += size;
	return out->next - size;
}

/* Padding must be zeros: that keeps bytes comparable, and tells it from a short varlena header. */
static pg_attribute_always_inline void
append_aligned(Cursor *out, const void *data, size_t size, char align)
{
	size_t padding = att_align_nominal((uintptr_t) out->next, align) - (uintptr_t) out->next;
	char *place = reserve(out, padding + size);

	memset(place, 0, padding);
	memcpy(place + padding, data, size);
}

/*
 * For a size that it knows to be small, GCC makes of memcpy() a string instruction, which
 * is slow.
 */
static pg_attribute_always_inline void
copy_short(char *to, const char *from, size_t size)
{
	if (size >= sizeof(uint64))
	{
		for (size_t done = 0; done < size - sizeof(uint64); done += sizeof(uint64))
			memcpy(to + done, from + done, sizeof(uint64));
		memcpy(to + size - sizeof(uint64), from + size - sizeof(uint64), sizeof(uint64));
	}
	else if (size >= sizeof(uint32))
	{
		memcpy(to, from, sizeof(uint32));
		memcpy(to + size - sizeof(uint32), from + size - sizeof(uint32), sizeof(uint32));
	}
	else if (size > 0)
	{
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

static pg_attribute_always_inline void
pack_varlena(const Column *column, struct varlena *value, Cursor *out)
{
	if (VARATT_IS_1B(value))
	{
		size_t size = VARSIZE_ANY(value);

		copy_short(reserve(out, size), (const char *) value, size);
	}
	else if (column->packable && VARATT_CAN_MAKE_SHORT(value))
	{
		size_t size = VARATT_CONVERTED_SHORT_SIZE(value);
		char *place = reserve(out, size);

		SET_VARSIZE_SHORT(place, size);
		copy_short(place + VARHDRSZ_SHORT, VARDATA(value), size - VARHDRSZ_SHORT);
	}
	else
		append_aligned(out, value, VARSIZE(value), column->align);
}

/* Only the bytes of the type count: the rest of a Datum may or may not repeat its sign. */
#define COPY_BY_VALUE(type, from, to) memcpy(to, &(type){(type) (from)}, sizeof(type))

static pg_attribute_always_inline void
pack_by_value(Datum value, int length, Cursor *out)
{
	char *place = reserve(out, length);

	if (length == sizeof(Datum))
		COPY_BY_VALUE(Datum, value, place);
	else if (length == sizeof(int32))
		COPY_BY_VALUE(int32, value, place);
	else if (length == sizeof(int16))
		COPY_BY_VALUE(int16, value, place);
	else
		*place = (char) value;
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

/* "base" is subtracted from the column at position "relative", if there is one. */
static pg_attribute_always_inline int
pack(const Column *columns, int count, const Datum *values, const bool *nulls, bool is_key,
	 int relative, Datum base, StringInfo buffer)
{
	Cursor out = cursor_at_end(buffer);
	int start = (int) MAXALIGN(buffer->len);

	reserve(&out, start - buffer->len);
	for (int i = 0; i < count; i += BITS_PER_BYTE)
		*reserve(&out, 1) = 0;

	for (int i = 0; i < count; i++)
	{
		const Column *column = &columns[i];
		struct varlena *value = (struct varlena *) DatumGetPointer(values[i]);

		if (nulls[i])
			((uint8 *) buffer->data)[start + i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
		else if (column->by_value)
			pack_by_value(i == relative ? values[i] - base : values[i], column->length, &out);
		else if (column->length > 0)
			append_aligned(&out, value, column->length, column->align);
		else if (VARATT_IS_EXTERNAL(value) ? is_key || !VARATT_IS_EXTERNAL_ONDISK(value)
										   : is_key && VARATT_IS_COMPRESSED(value))
		{
			value = detoast_attr(value);
			pack_varlena(column, value, &out);
			pfree(value);
		}
		else
			pack_varlena(column, value, &out);
	}
	if (is_key)
		memset(reserve(&out, KEY_WORD), 0, KEY_WORD);
	buffer->len = (int) (out.next - buffer->data);
	if (is_key)
		buffer->len = start + (int) TYPEALIGN_DOWN(KEY_WORD, buffer->len - start - 1);
	return start;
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
 * the buffer, and returns the aligned offset at which it began.
 */
int
pack_key(const ColumnMap *map, const Datum *values, const bool *nulls, StringInfo out)
{
	return pack(map->columns, map->nkeys, values, nulls, true, -1, 0, out);
}

/* Packs the columns outside the key. "at" is the row's instant. */
int
pack_others(const ColumnMap *map, const Datum *values, const bool *nulls, Instant at,
			StringInfo out)
{
	int skip = map->nkeys;
	Datum base = map->relative_column < 0 ? 0 : instant_to_datum(map->calendar->type, at);

	return pack(map->columns + skip, map->ncolumns - skip, values + skip, nulls + skip, false,
				map->relative_column - skip, base, out);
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
