/*
 * pack.h
 *	  Packing values, for row.c and record.c. Every row that a run reads passes through this.
 *
 * There is always some slack in the buffer, enough for all that is passed by value and for the
 * headers of a record. So only values passed by reference need a check for room.
 */
#ifndef SCD2_PACK_H
#define SCD2_PACK_H

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "base/compat.h"
#include "rows/row.h"

#define PACK_HEADER_SLACK 128
#define COPY_STEP 16

/* The end of a buffer, which the compiler can keep in registers while bytes are stored. */
typedef struct Packer
{
	StringInfo buffer;
	char *next;
	size_t slack;
} Packer;

static pg_attribute_always_inline void
packer_end(Packer *out)
{
	out->buffer->len = (int) (out->next - out->buffer->data);
}

static pg_attribute_always_inline void
packer_make_room(Packer *out, size_t size)
{
	StringInfo buffer = out->buffer;

	if (unlikely(size + out->slack >= (size_t) (buffer->data + buffer->maxlen - out->next)))
	{
		packer_end(out);
		enlargeStringInfo(buffer, (int) (size + out->slack));
		out->next = buffer->data + buffer->len;
	}
}

static pg_attribute_always_inline Packer
packer_begin(const ColumnMap *map, StringInfo buffer)
{
	Packer out = {buffer, buffer->data + buffer->len,
				  PACK_HEADER_SLACK + map->ncolumns * (sizeof(Datum) + 1)};

	Assert(buffer->len == MAXALIGN(buffer->len));
	packer_make_room(&out, 0);
	return out;
}

/* Takes bytes of the slack, or those that room has been made for. */
static pg_attribute_always_inline void *
packer_take(Packer *out, size_t size)
{
	out->next += size;
	return out->next - size;
}

/* Padding must be zeros: that keeps bytes comparable, and tells it from a short varlena header. */
static pg_attribute_always_inline void
packer_pad_to(Packer *out, uintptr_t place)
{
	memset(out->next, 0, sizeof(uint64));
	out->next += place - (uintptr_t) out->next;
}

static pg_attribute_always_inline void
pack_aligned(Packer *out, const void *data, size_t size, char align)
{
	packer_make_room(out, size);
	packer_pad_to(out, att_align_nominal((uintptr_t) out->next, align));
	memcpy(packer_take(out, size), data, size);
}

/*
 * For a size that it knows to be small, GCC makes of memcpy() a string instruction, which
 * is slow.
 */
static pg_attribute_always_inline void
copy_short(char *to, const char *from, size_t size)
{
	if (size >= COPY_STEP)
	{
		for (size_t done = 0; done < size - COPY_STEP; done += COPY_STEP)
			memcpy(to + done, from + done, COPY_STEP);
		memcpy(to + size - COPY_STEP, from + size - COPY_STEP, COPY_STEP);
	}
	else if (size >= sizeof(uint64))
	{
		memcpy(to, from, sizeof(uint64));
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

/* Whether so many bytes are the same, for sizes at which a call of memcmp() costs the most. */
static pg_attribute_always_inline bool
same_short(const char *a, const char *b, size_t size)
{
	uint64 difference = 0;

	if (size < KEY_WORD)
	{
		for (size_t i = 0; i < size; i++)
			difference |= a[i] != b[i];
		return difference == 0;
	}
	for (size_t i = 0; i < size - KEY_WORD; i += KEY_WORD)
		difference |= key_word(a + i) ^ key_word(b + i);
	return difference == 0 && key_word(a + size - KEY_WORD) == key_word(b + size - KEY_WORD);
}

static pg_attribute_always_inline void
pack_short(Packer *out, const struct varlena *value, size_t size)
{
	packer_make_room(out, size);
	copy_short(packer_take(out, size), (const char *) value, size);
}

static pg_attribute_always_inline bool
is_short_varlena(const void *value)
{
	return VARATT_IS_1B(value) && !VARATT_IS_1B_E(value);
}

extern char *pack_varlena(Packer out, const Column *column, struct varlena *value, bool is_key);

/* Stores a whole word, and keeps only the bytes of the type. */
static pg_attribute_always_inline void
pack_by_value(Packer *out, Datum value, int length)
{
#ifdef WORDS_BIGENDIAN
	value <<= (sizeof(Datum) - length) * BITS_PER_BYTE;
#endif
	memcpy(packer_take(out, length), &value, sizeof(Datum));
}

/* "base" is subtracted from the column at position "relative", if there is one. */
static pg_attribute_always_inline void
pack_columns(Packer *out, const Column *columns, int count, const Datum *values, const bool *nulls,
			 bool is_key, int relative, Datum base)
{
	ptrdiff_t bitmap = out->next - out->buffer->data;
	int bitmap_size = (count + BITS_PER_BYTE - 1) / BITS_PER_BYTE;

	memset(out->next, 0, sizeof(uint64));
	if (unlikely(bitmap_size > (int) sizeof(uint64)))
		memset(out->next, 0, bitmap_size);
	out->next += bitmap_size;

	for (int i = 0; i < count; i++)
	{
		const Column *column = &columns[i];
		struct varlena *value = (struct varlena *) DatumGetPointer(values[i]);

		if (unlikely(nulls[i]))
			((uint8 *) out->buffer->data)[bitmap + i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
		else if (column->by_value)
			pack_by_value(out, i == relative ? values[i] - base : values[i], column->length);
		else if (column->length > 0)
			pack_aligned(out, value, column->length, column->align);
		else if (likely(is_short_varlena(value)))
		{
			const char *end = (const char *) value + VARSIZE_1B(value);

			/* Neighbours in a tuple lie just as they are packed, and are copied together. */
			for (; i + 1 < count && DatumGetPointer(values[i + 1]) == end && !nulls[i + 1] &&
				   columns[i + 1].length < 0 && is_short_varlena(end);
				 i++)
				end += VARSIZE_1B(end);
			pack_short(out, value, end - (const char *) value);
		}
		else
			out->next = pack_varlena(*out, column, value, is_key);
	}
}

static pg_attribute_always_inline void
packer_put_key(Packer *out, const ColumnMap *map, const Datum *values, const bool *nulls)
{
	pack_columns(out, map->columns, map->nkeys, values, nulls, true, -1, 0);
	packer_pad_to(out, TYPEALIGN(KEY_WORD, out->next));
}

static pg_attribute_always_inline void
packer_put_others(Packer *out, const ColumnMap *map, const Datum *values, const bool *nulls,
				  Instant at)
{
	int skip = map->nkeys;
	Oid type = map->calendar->type;
	Datum base = map->relative_column >= 0 && type == DATEOID ? instant_to_datum(type, at)
															  : TimestampGetDatum(at);

	pack_columns(out, map->columns + skip, map->ncolumns - skip, values + skip, nulls + skip, false,
				 map->relative_column - skip, base);
}

#endif
