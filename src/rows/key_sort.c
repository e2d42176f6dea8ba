/*
 * key_sort.c
 *	  Sorts things by their keys, as the target's index does.
 *
 * A thing is a number, which orders those of equal keys, and some bytes.
 */
#include "postgres.h"

#include "base/compat.h"
#include "miscadmin.h"
#include "rows/key_sort.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

struct KeySort
{
	const ColumnMap *map;
	Tuplesortstate *state;
	TupleTableSlot *in;
	TupleTableSlot *out;
	SortSupportData *order;
	StringInfoData bytes;
	SortedKey current;
};

/* How to compare each column of the key. */
SortSupport
key_order_create(const ColumnMap *map)
{
	SortSupport order = palloc0(map->nkeys * sizeof(SortSupportData));

	for (int i = 0; i < map->nkeys; i++)
		column_prepare_sort(&map->columns[i], &order[i]);
	return order;
}

/* Begins a sort that may take so much memory. */
KeySort *
key_sort_begin(const ColumnMap *map, int kilobytes)
{
	int nkeys = map->nkeys;
	KeySort *sort = palloc0(sizeof(KeySort));
	TupleDesc desc = CreateTemplateTupleDesc(nkeys + 2);
	AttrNumber *attnums = palloc((nkeys + 1) * sizeof(AttrNumber));
	Oid *operators = palloc((nkeys + 1) * sizeof(Oid));
	Oid *collations = palloc((nkeys + 1) * sizeof(Oid));

	sort->order = key_order_create(map);
	for (int i = 0; i <= nkeys; i++)
	{
		Oid type = i < nkeys ? map->columns[i].type.type : INT8OID;

		TupleDescInitEntry(desc, i + 1, NULL, type, -1, 0);
		attnums[i] = i + 1;
		operators[i] = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;
		collations[i] = i < nkeys ? map->columns[i].type.collation : InvalidOid;
	}
	TupleDescInitEntry(desc, nkeys + 2, NULL, BYTEAOID, -1, 0);

	sort->map = map;
	sort->state =
		tuplesort_begin_heap(desc, nkeys + 1, attnums, operators, collations,
							 palloc0((nkeys + 1) * sizeof(bool)), kilobytes, NULL, TUPLESORT_NONE);
	sort->in = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	sort->out = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	initStringInfo(&sort->bytes);
	return sort;
}

/* Adds a thing, and copies its bytes. */
void
key_sort_put(KeySort *sort, const PackedKey *key, int64 number, const char *bytes, size_t size)
{
	TupleTableSlot *slot = ExecClearTuple(sort->in);
	int nkeys = sort->map->nkeys;

	CHECK_FOR_INTERRUPTS();
	sort->bytes.len = VARHDRSZ;
	if (size > 0)
		appendBinaryStringInfoNT(&sort->bytes, bytes, (int) size);
	SET_VARSIZE(sort->bytes.data, sort->bytes.len);

	unpack_key(sort->map, key, slot->tts_values, slot->tts_isnull);
	slot->tts_values[nkeys] = Int64GetDatum(number);
	slot->tts_values[nkeys + 1] = PointerGetDatum(sort->bytes.data);
	slot->tts_isnull[nkeys] = slot->tts_isnull[nkeys + 1] = false;
	tuplesort_puttupleslot(sort->state, ExecStoreVirtualTuple(slot));
}

/* Ends the input, and sorts. */
void
key_sort_perform(KeySort *sort)
{
	tuplesort_performsort(sort->state);
}

/* Returns NULL at the end. */
const SortedKey *
key_sort_next(KeySort *sort)
{
	TupleTableSlot *slot = sort->out;
	int nkeys = sort->map->nkeys;
	Pointer bytes;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(sort->state, true, false, slot, NULL))
		return NULL;
	slot_getallattrs(slot);
	bytes = DatumGetPointer(slot->tts_values[nkeys + 1]);
	sort->current =
		(SortedKey){slot->tts_values, slot->tts_isnull, DatumGetInt64(slot->tts_values[nkeys]),
					VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
	return &sort->current;
}

/* Works after the sort has ended too. */
bool
key_sort_equal(KeySort *sort, const PackedKey *a, const PackedKey *b)
{
	const ColumnMap *map = sort->map;
	int nkeys = map->nkeys;
	Datum *values;
	bool *nulls;

	if (map->key_is_bytes)
		return same_packed_key(a, b);

	values = palloc(2 * nkeys * (sizeof(Datum) + sizeof(bool)));
	nulls = (bool *) (values + 2 * nkeys);
	unpack_key(map, a, values, nulls);
	unpack_key(map, b, values + nkeys, nulls + nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		if (ApplySortComparator(values[i], nulls[i], values[nkeys + i], nulls[nkeys + i],
								&sort->order[i]) != 0)
			return false;
	}
	return true;
}

/* Frees the sort's memory and files. It may be called again. */
void
key_sort_end(KeySort *sort)
{
	if (sort->state != NULL)
		tuplesort_end(sort->state);
	sort->state = NULL;
}
