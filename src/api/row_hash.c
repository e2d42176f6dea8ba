/*
 * row_hash.c
 *	  scd2_engine.row_hash: the hash of a source row, for servers that sum up their own rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "read/row_hash.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scd2_row_hash);

/* What a call site keeps for as long as its rows have the same type. */
typedef struct HashCall
{
	TupleDesc desc;
	RowHasher *hasher;
	Datum *values;
	bool *nulls;
} HashCall;

static HashCall *
begin_call(FunctionCallInfo fcinfo, HeapTupleHeader header)
{
	MemoryContext previous = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	HashCall *call = palloc(sizeof(HashCall));
	List *names = NIL;
	Datum *texts;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &texts, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(texts[i]));
	call->desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
											 HeapTupleHeaderGetTypMod(header));
	call->hasher = row_hasher_create(call->desc, names, NULL, 0);
	call->values = palloc(call->desc->natts * sizeof(Datum));
	call->nulls = palloc(call->desc->natts * sizeof(bool));
	MemoryContextSwitchTo(previous);
	return call;
}

Datum
scd2_row_hash(PG_FUNCTION_ARGS)
{
	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	HashCall *call = fcinfo->flinfo->fn_extra;

	if (call == NULL || call->desc->tdtypeid != HeapTupleHeaderGetTypeId(header) ||
		call->desc->tdtypmod != HeapTupleHeaderGetTypMod(header))
		fcinfo->flinfo->fn_extra = call = begin_call(fcinfo, header);
	heap_deform_tuple(&tuple, call->desc, call->values, call->nulls);
	PG_RETURN_INT64((int64) row_hash(call->hasher, call->values, call->nulls).whole);
}
