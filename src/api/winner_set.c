/*
 * winner_set.c
 *	  The state of scd2.chain_agg: one value for each bucket.
 *
 * The result must not depend on the order in which values come, since parallel workers see them in
 * any order.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "api/winner_set.h"
#include "base/compat.h"
#include "base/ranges.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

/* Up to here a sorted array takes values out of order. Beyond, a hash table finds their buckets. */
#define MAX_SHIFTED 64

typedef struct Position
{
	Instant bucket;
	int position;
	char status;
} Position;

#define SH_PREFIX positions
#define SH_ELEMENT_TYPE Position
#define SH_KEY_TYPE Instant
#define SH_KEY bucket
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) &(key), sizeof(Instant))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* An empty set, which keeps its values in the given context. */
WinnerSet *
winner_set_create(const WinnerKind *kind, MemoryContext context)
{
	WinnerSet *set = MemoryContextAllocZero(context, sizeof(WinnerSet));

	set->kind = *kind;
	set->context = context;
	set->capacity = 1;
	set->winners = MemoryContextAlloc(context, sizeof(Winner));
	return set;
}

/* Refuses a grain or a zone other than the set's. */
void
winner_set_require_kind(const WinnerSet *set, const WinnerKind *kind)
{
	bool same_grain = set->kind.grain == kind->grain;

	if (likely(same_grain && set->kind.zone == kind->zone))
		return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s changes within a group of chain_agg, from \"%s\" to \"%s\"",
				   same_grain ? "time_zone" : "grain",
				   same_grain ? pg_get_timezone_name(set->kind.zone) : grain_names[set->kind.grain],
				   same_grain ? pg_get_timezone_name(kind->zone) : grain_names[kind->grain]),
			errhint("Give a constant, or add it to GROUP BY."));
}

static bool values_equal(Oid type, Oid collation, Datum a, Datum b);

/* Column by column, since record_eq() fails on a column whose type has no equality. */
static bool
rows_equal(HeapTupleHeader a, HeapTupleHeader b)
{
	HeapTupleData x = {.t_len = HeapTupleHeaderGetDatumLength(a), .t_data = a};
	HeapTupleData y = {.t_len = HeapTupleHeaderGetDatumLength(b), .t_data = b};
	TupleDesc desc;
	bool equal = true;

	if (HeapTupleHeaderGetTypeId(a) != HeapTupleHeaderGetTypeId(b) ||
		HeapTupleHeaderGetTypMod(a) != HeapTupleHeaderGetTypMod(b))
		return false;
	desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(a), HeapTupleHeaderGetTypMod(a));
	for (int i = 0; i < desc->natts && equal; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		bool x_null;
		bool y_null;
		Datum x_value = heap_getattr(&x, i + 1, desc, &x_null);
		Datum y_value = heap_getattr(&y, i + 1, desc, &y_null);

		if (!column->attisdropped)
			equal = x_null || y_null
						? x_null == y_null
						: values_equal(column->atttypid, column->attcollation, x_value, y_value);
	}
	ReleaseTupleDesc(desc);
	return equal;
}

static bool
values_equal(Oid type, Oid collation, Datum a, Datum b)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR_FINFO);

	check_stack_depth();
	if (type_is_rowtype(type))
		return rows_equal(DatumGetHeapTupleHeader(a), DatumGetHeapTupleHeader(b));
	if (!OidIsValid(entry->eq_opr))
		return datum_image_eq(a, b, entry->typbyval, entry->typlen);
	return DatumGetBool(FunctionCall2Coll(&entry->eq_opr_finfo, collation, a, b));
}

static int
compare_bytes(const WinnerKind *kind, const Winner *a, const Winner *b)
{
	if (a->is_null || b->is_null)
		return b->is_null - a->is_null;
	if (kind->by_value)
		return (a->value > b->value) - (a->value < b->value);
	if (a->size != b->size)
		return a->size > b->size ? 1 : -1;
	return memcmp(DatumGetPointer(a->value), DatumGetPointer(b->value), a->size);
}

static void
refuse_size(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the array of one group of chain_agg would exceed 1 GB"),
			errhint("Use a coarser grain, or scd2.chain, which has no such limit."));
}

/* Puts a copy of the candidate in a place, in the old value's memory if that is as large. */
static inline void
store(WinnerSet *set, Winner *place, const Winner *candidate)
{
	char *memory = place->size > 0 ? DatumGetPointer(place->value) : NULL;

	if (MAXALIGN(place->size) != MAXALIGN(candidate->size))
	{
		set->bytes += MAXALIGN(candidate->size) - MAXALIGN(place->size);
		if (set->bytes >= MaxAllocSize - ARR_OVERHEAD_WITHNULLS(1, set->count))
			refuse_size();
		if (memory != NULL)
			pfree(memory);
		memory = NULL;
	}
	*place = *candidate;
	if (candidate->size == 0)
		return;
	if (memory == NULL)
		memory = MemoryContextAlloc(set->context, MAXALIGN(candidate->size));
	place->value =
		PointerGetDatum(memcpy(memory, DatumGetPointer(candidate->value), candidate->size));
}

static Winner *
open_place(WinnerSet *set, int position)
{
	if (set->count == set->capacity)
	{
		if ((size_t) set->count >= MaxAllocSize / sizeof(Datum) / 2)
			refuse_size();
		set->capacity *= 2;
		set->winners = repalloc_huge(set->winners, set->capacity * sizeof(Winner));
	}
	memmove(&set->winners[position + 1], &set->winners[position],
			(set->count++ - position) * sizeof(Winner));
	set->winners[position] = (Winner){.at = INSTANT_MIN, .is_null = true};
	return &set->winners[position];
}

/* The place of a bucket. A new one holds nothing, and loses to any candidate. */
static inline Winner *
find_place(WinnerSet *set, Instant bucket)
{
	Position *entry;
	bool found;

	if (set->positions == NULL)
	{
		int position = set->count;

		while (position > 0 && set->winners[position - 1].bucket > bucket &&
			   set->count - position < MAX_SHIFTED)
			position--;
		if (position > 0 && set->winners[position - 1].bucket == bucket)
			return &set->winners[position - 1];
		if (position == 0 || set->winners[position - 1].bucket < bucket)
			return open_place(set, position);

		set->positions = positions_create(set->context, set->count, NULL);
		for (int i = 0; i < set->count; i++)
			positions_insert(set->positions, set->winners[i].bucket, &found)->position = i;
	}

	entry = positions_insert(set->positions, bucket, &found);
	if (found)
		return &set->winners[entry->position];
	entry->position = set->count;
	return open_place(set, set->count);
}

/* The candidate's value must not be toasted. */
void
winner_set_add(WinnerSet *set, const Winner *candidate)
{
	const WinnerKind *kind = &set->kind;
	Winner *place = find_place(set, candidate->bucket);
	bool is_tied = place->is_tied || candidate->is_tied;
	int order;

	if (candidate->at != place->at)
	{
		if (candidate->at > place->at)
			store(set, place, candidate);
		return;
	}

	order = compare_bytes(kind, candidate, place);
	if (order != 0 && !is_tied)
		is_tied = place->is_null || candidate->is_null ||
				  !values_equal(kind->type, kind->collation, place->value, candidate->value);
	if (order > 0)
		store(set, place, candidate);
	place->is_tied = is_tied;
}

static int
compare_buckets(const void *a, const void *b, void *arg)
{
	Instant x = ((const Winner *) a)->bucket;
	Instant y = ((const Winner *) b)->bucket;

	return (x > y) - (x < y);
}

/* Leaves the set as it is, since a window goes on adding to it. */
ArrayType *
winner_set_array(const WinnerSet *set)
{
	const WinnerKind *kind = &set->kind;
	Winner *winners = set->winners;
	Datum *values = palloc(set->count * sizeof(Datum));
	bool *nulls = palloc(set->count * sizeof(bool));
	int count = set->count;
	int first = 1;

	if (set->positions != NULL)
	{
		winners = memcpy(MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(Winner)),
						 winners, count * sizeof(Winner));
		qsort_interruptible(winners, count, sizeof(Winner), compare_buckets, NULL);
	}
	for (int i = 0; i < count; i++)
	{
		if (winners[i].is_tied)
			ereport(
				ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("values in one group of chain_agg tie at %s",
					   instant_text(kind->time_type, winners[i].at)),
				errdetail("They differ, and have the same updated_at."),
				errhint(
					"Group by the whole key, or use scd2.chain, which has order_by and on_tie."));
		values[i] = winners[i].value;
		nulls[i] = winners[i].is_null;
	}
	return construct_md_array(values, nulls, 1, &count, &first, kind->type, kind->length,
							  kind->by_value, kind->align);
}

/* The format passes only between processes of one query, so values go as they are in memory. */
bytea *
winner_set_serialize(const WinnerSet *set)
{
	const char *zone = pg_get_timezone_name(set->kind.zone);
	StringInfoData out;

	if (set->bytes + set->count * sizeof(Winner) >= MaxAllocSize - BLCKSZ)
		refuse_size();
	pq_begintypsend(&out);
	pq_sendint32(&out, set->kind.type);
	pq_sendint32(&out, set->kind.collation);
	pq_sendint32(&out, set->kind.time_type);
	pq_sendbyte(&out, set->kind.grain);
	pq_sendbytes(&out, zone, (int) strlen(zone) + 1);
	for (const Winner *winner = set->winners; winner < set->winners + set->count; winner++)
	{
		pq_sendint64(&out, winner->bucket);
		pq_sendint64(&out, winner->at);
		pq_sendbyte(&out, winner->is_null | winner->is_tied << 1);
		pq_sendint64(&out, set->kind.by_value ? winner->value : winner->size);
		if (winner->size > 0)
			pq_sendbytes(&out, DatumGetPointer(winner->value), (int) winner->size);
	}
	return pq_endtypsend(&out);
}

static void
require_valid(bool is_valid)
{
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("invalid state of chain_agg"));
}

static Winner
read_winner(StringInfo in, const WinnerKind *kind)
{
	Winner winner = {0};
	uint64 number;
	char *value;
	int flags;

	winner.bucket = pq_getmsgint64(in);
	winner.at = pq_getmsgint64(in);
	flags = pq_getmsgbyte(in);
	number = pq_getmsgint64(in);
	winner.is_null = (flags & 1) != 0;
	winner.is_tied = (flags & 2) != 0;
	require_valid(IS_VALID_TIMESTAMP(winner.at));
	if (kind->by_value || winner.is_null)
	{
		winner.value = (Datum) number;
		return winner;
	}

	require_valid(number > 0 && number <= (uint64) (in->len - in->cursor));
	winner.size = (uint32) number;
	value = memcpy(palloc(number), pq_getmsgbytes(in, (int) number), number);
	require_valid(kind->length > 0
					  ? number == (uint64) kind->length
					  : number >= VARHDRSZ && VARATT_IS_4B_U(value) && VARSIZE(value) == number);
	winner.value = PointerGetDatum(value);
	return winner;
}

/* The winners are in no order that winner_set_add() could rely on: the set is only for reading. */
WinnerSet *
winner_set_deserialize(const bytea *bytes)
{
	StringInfoData in = {.data = (char *) VARDATA_ANY(bytes),
						 .len = (int) VARSIZE_ANY_EXHDR(bytes)};
	WinnerKind kind;
	WinnerSet *set;
	size_t length;

	kind.type = pq_getmsgint(&in, sizeof(Oid));
	kind.collation = pq_getmsgint(&in, sizeof(Oid));
	kind.time_type = pq_getmsgint(&in, sizeof(Oid));
	kind.grain = (Grain) pq_getmsgbyte(&in);
	length = strnlen(in.data + in.cursor, in.len - in.cursor);
	kind.zone = pg_tzset(pq_getmsgbytes(&in, (int) length + 1));
	require_valid(get_typlen(kind.type) != 0 && is_time_type(kind.time_type) &&
				  kind.grain < GRAIN_ALL && kind.zone != NULL);
	get_typlenbyvalalign(kind.type, &kind.length, &kind.by_value, &kind.align);

	set = winner_set_create(&kind, CurrentMemoryContext);
	while (in.cursor < in.len)
	{
		Winner winner = read_winner(&in, &kind);

		CHECK_FOR_INTERRUPTS();
		*open_place(set, set->count) = winner;
	}
	return set;
}
