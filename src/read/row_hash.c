/*
 * row_hash.c
 *	  A hash of a row's values, which does not depend on where or how they are stored.
 *
 * The types' own hash functions will not do: they are slow, some types have none, and they agree
 * for values that a history tells apart, such as 1.0 and 1.00. Each column is hashed with its name,
 * and a NULL adds nothing, so neither the order of the columns nor a new empty one matters.
 */
#include "postgres.h"

#include <math.h>

#include "base/compat.h"
#include "catalog/pg_type_d.h"
#include "read/row_hash.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

typedef enum ValueForm
{
	FORM_WORD,
	FORM_VARLENA,
	FORM_FLOAT4,
	FORM_FLOAT8,
	FORM_FIXED,
	FORM_TEXT /* its bytes may hold OIDs or padding, so its output is hashed */
} ValueForm;

typedef struct HashedColumn
{
	ValueForm form;
	int position;
	int length;
	uint64 mask; /* of the bits that a Datum passed by value uses */
	uint64 seed;
	uint64 factor;
	FmgrInfo *output;
} HashedColumn;

/* Columns in the order of their forms, so that the common ones have loops of their own. */
typedef struct ColumnGroup
{
	HashedColumn *words;
	HashedColumn *varlenas;
	HashedColumn *others;
	HashedColumn *end;
} ColumnGroup;

struct RowHasher
{
	MemoryContext scratch;
	ColumnGroup place;
	ColumnGroup rest;
};

/* The two halves of a product, laid over each other. */
static inline uint64
mix(uint64 a, uint64 b)
{
#ifdef HAVE_INT128
	uint128 product = (uint128) a * b;

	return (uint64) product ^ (uint64) (product >> 64);
#else
	uint64 middle = (a >> 32) * (uint32) b + (((uint64) (uint32) a * (uint32) b) >> 32);
	uint64 other = (uint32) a * (b >> 32) + (uint32) middle;

	return (a * b) ^ ((a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32));
#endif
}

static inline uint64
read_word(const char *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline uint64
read_half(const char *bytes)
{
	uint32 half;

	memcpy(&half, bytes, sizeof(half));
	return half;
}

/* The hashes are added up, so every bit must depend on all that went in. */
static inline uint64
finish(uint64 hash)
{
	return mix(hash, (hash >> 32 | hash << 32) ^ UINT64CONST(0xD6E8FEB86659FD93));
}

/* Takes 16 bytes at a time. The last are read in pieces that may overlap, and never one by one. */
static pg_attribute_always_inline uint64
mix_bytes(const HashedColumn *column, const char *bytes, size_t size)
{
	const char *end = bytes + size;
	uint64 hash = column->seed + size * UINT64CONST(0xC2B2AE3D27D4EB4F);

	if (size >= 8)
	{
		for (; end - bytes > 16; bytes += 16)
			hash = mix(hash ^ read_word(bytes), column->factor ^ read_word(bytes + 8));
		return mix(hash ^ read_word(Min(bytes, end - 8)), column->factor ^ read_word(end - 8));
	}
	if (size >= 4)
		hash ^= read_half(bytes) << 32 | read_half(end - 4);
	else if (size > 0)
		hash ^= (uint8) bytes[0] << 16 | (uint8) bytes[size / 2] << 8 | (uint8) end[-1];
	return mix(hash, column->factor);
}

static ValueForm
form_of(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case CHAROID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FORM_WORD;
		case FLOAT4OID:
			return FORM_FLOAT4;
		case FLOAT8OID:
			return FORM_FLOAT8;
		case UUIDOID:
		case INTERVALOID:
			return FORM_FIXED;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
		case NUMERICOID:
		case JSONOID:
		case JSONBOID:
			return FORM_VARLENA;
		default:
			return FORM_TEXT;
	}
}

static HashedColumn
describe_column(TupleDesc desc, int position, const char *name)
{
	Form_pg_attribute attribute = TupleDescAttr(desc, position);
	HashedColumn column = {form_of(getBaseType(attribute->atttypid)), position, attribute->attlen,
						   .seed = UINT64CONST(0x2D358DCCAA6C78A5),
						   .factor = UINT64CONST(0x9E3779B97F4A7C15)};
	Oid output;
	bool is_varlena;

	column.seed = finish(mix_bytes(&column, name, strlen(name)));
	column.factor = finish(column.seed) | 1;
	if (column.form == FORM_WORD)
		column.mask = PG_UINT64_MAX >> (64 - 8 * column.length);
	if (column.form == FORM_TEXT)
	{
		getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
		fmgr_info(output, column.output = palloc(sizeof(FmgrInfo)));
	}
	return column;
}

static int
compare_forms(const void *a, const void *b)
{
	return (int) ((const HashedColumn *) a)->form - (int) ((const HashedColumn *) b)->form;
}

static ColumnGroup
group_columns(HashedColumn *columns, int count)
{
	ColumnGroup group = {columns, columns, columns, columns + count};

	qsort(columns, count, sizeof(HashedColumn), compare_forms);
	for (int i = 0; i < count; i++)
	{
		group.varlenas += columns[i].form < FORM_VARLENA;
		group.others += columns[i].form <= FORM_VARLENA;
	}
	return group;
}

/*
 * For the columns at some positions, or with NULL for a row's first ones. The first "nplace" of
 * them are the row's place.
 */
RowHasher *
row_hasher_create(TupleDesc desc, List *names, const int *positions, int nplace)
{
	int count = positions ? list_length(names) : Min(list_length(names), desc->natts);
	HashedColumn *columns = palloc(count * sizeof(HashedColumn));
	RowHasher *hasher = palloc(sizeof(RowHasher));

	for (int i = 0; i < count; i++)
		columns[i] = describe_column(desc, positions ? positions[i] : i, list_nth(names, i));
	hasher->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 hash", ALLOCSET_DEFAULT_SIZES);
	hasher->place = group_columns(columns, nplace);
	hasher->rest = group_columns(columns + nplace, count - nplace);
	return hasher;
}

/* For a value that must first be fetched, decompressed or printed. */
static pg_noinline uint64
mix_slowly(RowHasher *hasher, const HashedColumn *column, Datum value)
{
	MemoryContext previous = MemoryContextSwitchTo(hasher->scratch);
	uint64 hash;

	if (column->form == FORM_TEXT)
	{
		const char *text = OutputFunctionCall(column->output, value);

		hash = mix_bytes(column, text, strlen(text));
	}
	else
	{
		const struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

		hash = mix_bytes(column, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(hasher->scratch);
	return hash;
}

/* A dump does not keep the bits of a NaN. */
static inline uint64
float_bits(float8 number)
{
	uint64 bits;

	memcpy(&bits, &number, sizeof(bits));
	return isnan(number) ? PG_UINT64_MAX : bits;
}

static uint64
mix_other(RowHasher *hasher, const HashedColumn *column, Datum value)
{
	if (column->form == FORM_FIXED)
		return mix_bytes(column, DatumGetPointer(value), column->length);
	if (column->form == FORM_FLOAT4)
		return mix(column->seed ^ float_bits(DatumGetFloat4(value)), column->factor);
	if (column->form == FORM_FLOAT8)
		return mix(column->seed ^ float_bits(DatumGetFloat8(value)), column->factor);
	return mix_slowly(hasher, column, value);
}

static pg_attribute_always_inline uint64
sum_group(RowHasher *hasher, const ColumnGroup *group, const Datum *values, const bool *nulls)
{
	const HashedColumn *column = group->words;
	uint64 sum = 0;

	for (; column < group->varlenas; column++)
	{
		if (!nulls[column->position])
			sum += mix(column->seed ^ (values[column->position] & column->mask), column->factor);
	}
	for (; column < group->others; column++)
	{
		const char *bytes = DatumGetPointer(values[column->position]);

		if (nulls[column->position])
			continue;
		if (VARATT_IS_SHORT(bytes) && !VARATT_IS_EXTERNAL(bytes))
			sum += mix_bytes(column, VARDATA_SHORT(bytes), VARSIZE_SHORT(bytes) - VARHDRSZ_SHORT);
		else if (!VARATT_IS_EXTENDED(bytes))
			sum += mix_bytes(column, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
		else
			sum += mix_slowly(hasher, column, PointerGetDatum(bytes));
	}
	for (; column < group->end; column++)
	{
		if (!nulls[column->position])
			sum += mix_other(hasher, column, values[column->position]);
	}
	return sum;
}

/* The definition's settings must be in force, since they decide how some values are printed. */
RowHash
row_hash(RowHasher *hasher, const Datum *values, const bool *nulls)
{
	uint64 place = sum_group(hasher, &hasher->place, values, nulls);
	uint64 whole = place + sum_group(hasher, &hasher->rest, values, nulls);

	return (RowHash){finish(whole) & ROW_HASH_MASK, finish(place) & PLACE_MASK};
}
