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
#include "slices/row_hash.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

typedef enum ValueForm
{
	FORM_WORD,
	FORM_FLOAT4,
	FORM_FLOAT8,
	FORM_FIXED,
	FORM_VARLENA,
	FORM_TEXT /* its bytes may hold OIDs or padding, so its output is hashed */
} ValueForm;

typedef struct HashedColumn
{
	ValueForm form;
	int length;
	uint64 mask; /* of the bits that a Datum passed by value uses */
	uint64 seed;
	FmgrInfo output;
} HashedColumn;

struct RowHasher
{
	MemoryContext scratch;
	int count;
	HashedColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static inline uint64
mix(uint64 hash, uint64 word)
{
	hash = (hash ^ word) * UINT64CONST(0x9E3779B97F4A7C15);
	return hash ^ (hash >> 32);
}

/* The hashes are added up, so every bit must depend on all that went in. */
static inline uint64
finish(uint64 hash)
{
	hash *= UINT64CONST(0xD6E8FEB86659FD93);
	hash = (hash ^ (hash >> 29)) * UINT64CONST(0xBF58476D1CE4E5B9);
	return hash ^ (hash >> 32);
}

static inline uint64
mix_bytes(uint64 hash, const char *bytes, size_t size)
{
	uint64 word;

	hash = mix(hash, size);
	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word))
	{
		memcpy(&word, bytes, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | (uint8) bytes[size - 1];
	return mix(hash, word);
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

/* For as many of a row's first columns as there are names. */
RowHasher *
row_hasher_create(TupleDesc desc, List *names)
{
	int count = Min(list_length(names), desc->natts);
	RowHasher *hasher = palloc(offsetof(RowHasher, columns) + count * sizeof(HashedColumn));

	hasher->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 hash", ALLOCSET_DEFAULT_SIZES);
	hasher->count = count;
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		HashedColumn *column = &hasher->columns[i];
		const char *name = list_nth(names, i);
		Oid output;
		bool is_varlena;

		column->form = form_of(getBaseType(attribute->atttypid));
		column->length = attribute->attlen;
		column->seed = finish(mix_bytes(0, name, strlen(name)));
		if (column->form == FORM_WORD)
			column->mask = PG_UINT64_MAX >> (64 - 8 * column->length);
		if (column->form != FORM_TEXT)
			continue;
		getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
		fmgr_info(output, &column->output);
	}
	return hasher;
}

/* For a value that must first be fetched, decompressed or printed. */
static pg_noinline uint64
mix_slowly(RowHasher *hasher, HashedColumn *column, Datum value)
{
	MemoryContext previous = MemoryContextSwitchTo(hasher->scratch);
	uint64 hash;

	if (column->form == FORM_TEXT)
	{
		const char *text = OutputFunctionCall(&column->output, value);

		hash = mix_bytes(column->seed, text, strlen(text));
	}
	else
	{
		const struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

		hash = mix_bytes(column->seed, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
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

static inline uint64
mix_value(RowHasher *hasher, HashedColumn *column, Datum value)
{
	const char *bytes = DatumGetPointer(value);

	if (column->form == FORM_WORD)
		return mix(column->seed, value & column->mask);
	if (column->form == FORM_VARLENA && !VARATT_IS_EXTERNAL(bytes) && !VARATT_IS_COMPRESSED(bytes))
		return mix_bytes(column->seed, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
	if (column->form == FORM_FIXED)
		return mix_bytes(column->seed, bytes, column->length);
	if (column->form == FORM_FLOAT4)
		return mix(column->seed, float_bits(DatumGetFloat4(value)));
	if (column->form == FORM_FLOAT8)
		return mix(column->seed, float_bits(DatumGetFloat8(value)));
	return mix_slowly(hasher, column, value);
}

/* The definition's settings must be in force, since they decide how some values are printed. */
uint64
row_hash(RowHasher *hasher, const Datum *values, const bool *nulls)
{
	uint64 sum = 0;

	for (int i = 0; i < hasher->count; i++)
	{
		if (!nulls[i])
			sum += finish(mix_value(hasher, &hasher->columns[i], values[i]));
	}
	return finish(sum ^ (sum >> 32)) & ROW_HASH_MASK;
}
