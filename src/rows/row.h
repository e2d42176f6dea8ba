/*
 * row.h
 *	  Rows as the engine holds them: packed bytes, unpacked only on demand.
 *
 * The key is packed apart from the other columns, so that it is kept once for all of its rows.
 */
#ifndef SCD2_ROW_H
#define SCD2_ROW_H

#include "common/hashfn.h"
#include "definition/column_map.h"
#include "lib/stringinfo.h"
#include "storage/itemptr.h"

typedef enum RowKind
{
	ROW_SOURCE,		 /* a source row */
	ROW_DELETION,	 /* a source row that meets deleted_when */
	ROW_VERSION,	 /* a stored version */
	ROW_MARKER,		 /* a stored marker row */
	ROW_UNCHANGED,	 /* a source row and its key's open version in one; see key_table.c */
	ROW_DEFERRED_KEY /* no row: says that this pass is about the key */
} RowKind;

/* What is wrong with a stored row. */
#define ROW_WRONG_CURRENT 0x01 /* is_current does not agree with valid_to */
#define ROW_UNREADABLE 0x02	   /* is_deleted is neither true nor false */
#define ROW_NO_START 0x04	   /* valid_from is NULL */

/* Not a fault: the row is the first member of a MovedRow. */
#define ROW_START_MOVED 0x08

/* A row without its key. */
typedef struct PackedRow
{
	struct PackedRow *next;
	const char *data; /* follows the struct, or is shared with another row */
	Instant at;		  /* updated_at, or valid_from */
	union
	{
		Instant bucket; /* of a source row in a KeyTable: where its bucket starts */
		Instant until;	/* of a stored one: valid_to, INSTANT_MAX if open */
	};
	union
	{
		uint32 room; /* of a source row: the bytes after the struct that it may overwrite */
		Oid table;	 /* of a stored one: the partition that has it */
	};
	uint32 size;
	ItemPointerData tid;
	uint8 kind;
	union
	{
		uint8 flags;   /* of a stored one */
		uint8 repeats; /* of a source row in a KeyTable: 0, or the count of its RepeatedRow */
	};
} PackedRow;

/* A stored first version that first_valid_from begins before its event, which is at "at". */
typedef struct MovedRow
{
	PackedRow packed;
	Instant start;
} MovedRow;

#define MAX_REPEATS 11

/* Source rows that differ only in their instants, as those of dumps do. "packed" is the last. */
typedef struct RepeatedRow
{
	PackedRow packed;
	Instant earlier[MAX_REPEATS - 1];
} RepeatedRow;

#define KEY_WORD ((uint32) sizeof(uint64))

typedef struct PackedKey
{
	uint32 size; /* padded with zeros to a multiple of KEY_WORD */
	pg_attribute_aligned(MAXIMUM_ALIGNOF) char data[FLEXIBLE_ARRAY_MEMBER];
} PackedKey;

#define PACKED_KEY_SIZE(size) MAXALIGN(offsetof(PackedKey, data) + (size))

typedef struct Row
{
	const PackedKey *key;
	const PackedRow *packed;
	Datum *values; /* in the order of the map; NULL before row_unpack() */
	bool *nulls;
	bool is_derived; /* some values differ from the packed ones; see row_derive() */
} Row;

/* Some rows of one key. */
typedef struct RowArray
{
	Row *rows;
	int count;
	int capacity;
} RowArray;

typedef enum Compared
{
	COMPARE_TRACKED,
	COMPARE_IDENTIFYING,
	COMPARE_TIE_BREAKERS, /* other than partial ones, which winners.c compares */
	COMPARE_INHERITED,	  /* partial, and not carried */
	COMPARE_DEPARTED
} Compared;

/* row.c */
extern int pack_key(const ColumnMap *map, const Datum *values, const bool *nulls, StringInfo out);
extern int pack_others(const ColumnMap *map, const Datum *values, const bool *nulls, Instant at,
					   StringInfo out);
extern void unpack_key(const ColumnMap *map, const PackedKey *key, Datum *values, bool *nulls);
extern void unpack_others(const ColumnMap *map, const PackedRow *packed, Datum *values,
						  bool *nulls);
extern PackedKey *packed_key_create(const ColumnMap *map, const Datum *values, const bool *nulls,
									StringInfo scratch);
extern Row *row_unpack(const ColumnMap *map, Row *row);
extern Row *row_derive(const ColumnMap *map, Row *row);

/* compare.c */
extern bool row_same_bytes(const ColumnMap *map, Row *a, Row *b, int column);
extern bool row_values_differ(const ColumnMap *map, Row *a, Row *b, int position);
extern int row_difference(const ColumnMap *map, Row *a, Row *b, Compared compared);
extern int row_compare_bytes(const ColumnMap *map, Row *a, Row *b);
extern int compare_order(const ColumnMap *map, const Datum *a, const bool *a_nulls, const Datum *b,
						 const bool *b_nulls, bool stored_only);
extern int compare_by_order_by(const ColumnMap *map, Row *a, Row *b);
extern int compare_by_sequence(const ColumnMap *map, Row *a, Row *b);
extern char *key_text(const ColumnMap *map, const Datum *values, const bool *nulls);
extern char *row_key_text(const ColumnMap *map, Row *row);

/* row_array.c */
extern void rows_append(RowArray *array, const PackedKey *key, const PackedRow *packed);
extern void rows_sort(RowArray *array);
extern RowArray rows_trim(RowArray rows, TimeRange window);
extern bool rows_have_wrong_flag(RowArray rows);

/* unchanged.c */
extern bool row_says_unchanged(const ColumnMap *map, const Row *row, int position);

static inline bool
packed_is_stored(const PackedRow *packed)
{
	return packed->kind == ROW_VERSION || packed->kind == ROW_MARKER;
}

/* A stored row's valid_from. */
static inline Instant
packed_start(const PackedRow *packed)
{
	return packed->flags & ROW_START_MOVED ? ((const MovedRow *) packed)->start : packed->at;
}

/* Whether a stored row is valid for no time. */
static inline bool
packed_is_empty(const PackedRow *packed)
{
	return packed->until <= packed->at;
}

static inline bool
packed_is_repeated(const PackedRow *packed)
{
	return packed->repeats > 0 && !packed_is_stored(packed);
}

/* Gives one of the rows of a RepeatedRow, from 0 for the oldest. */
static inline void
repeated_row(const PackedRow *packed, int position, PackedRow *row)
{
	*row = *packed;
	row->repeats = 0;
	if (position < packed->repeats - 1)
	{
		row->at = ((const RepeatedRow *) packed)->earlier[position];
		row->kind = ROW_SOURCE;
	}
}

/* An ROW_UNCHANGED keeps its version's valid_from in place of a bucket. */
static inline void
split_unchanged(const PackedRow *pair, PackedRow *source, PackedRow *stored)
{
	*source = *stored = *pair;
	source->kind = ROW_SOURCE;
	source->bucket = INSTANT_MIN;
	stored->kind = ROW_VERSION;
	stored->flags = 0;
	stored->at = pair->bucket;
	stored->until = INSTANT_MAX;
}

static inline uint64
key_word(const char *place)
{
	uint64 word;

	memcpy(&word, place, KEY_WORD);
	return word;
}

/* Keys are whole words, which makes these two much quicker than hash_bytes() and memcmp(). */
static inline uint32
key_hash(const char *key, uint32 size)
{
	uint64 hash = 0;

	for (uint32 i = 0; i < size; i += KEY_WORD)
	{
		hash = (hash ^ key_word(key + i)) * UINT64CONST(0x9E3779B97F4A7C15);
		hash ^= hash >> 32;
	}
	return murmurhash32((uint32) hash);
}

static inline bool
key_has_bytes(const PackedKey *key, const char *bytes, uint32 size)
{
	uint64 difference = 0;

	if (key->size != size)
		return false;
	for (uint32 i = 0; i < size; i += KEY_WORD)
		difference |= key_word(key->data + i) ^ key_word(bytes + i);
	return difference == 0;
}

static inline bool
same_packed_key(const PackedKey *a, const PackedKey *b)
{
	return a == b || key_has_bytes(a, b->data, b->size);
}

/* Suffices for equality in all columns but the key's and the map's relative_column. */
static inline bool
same_packed_data(const PackedRow *a, const PackedRow *b)
{
	return a->size == b->size && (a->data == b->data || memcmp(a->data, b->data, a->size) == 0);
}

/* Suffices for equality in time and in every column. Rows that fail it may still be equal. */
static inline bool
same_packed_row(const Row *a, const Row *b)
{
	return !a->is_derived && !b->is_derived && a->packed->at == b->packed->at &&
		   same_packed_data(a->packed, b->packed) && same_packed_key(a->key, b->key);
}

#endif
