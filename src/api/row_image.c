/*
 * row_image.c
 *	  scd2_engine.row_image and scd2_engine.journal_images: rows in the text form of an undo
 *journal.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/json.h"
#include "base/query.h"
#include "funcapi.h"
#include "journal/packed_images.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scd2_row_image);
PG_FUNCTION_INFO_V1(scd2_journal_images);

Datum
scd2_row_image(PG_FUNCTION_ARGS)
{
	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	StringInfo image = json_begin();

	heap_deform_tuple(&tuple, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && !column->attgenerated)
			json_put_text(image, NameStr(column->attname),
						  nulls[i] ? NULL : value_text(column->atttypid, values[i]));
	}
	ReleaseTupleDesc(desc);
	PG_RETURN_JSONB_P(json_end(image));
}

Datum
scd2_journal_images(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, images_unpack(PG_GETARG_ARRAYTYPE_P(0), PG_GETARG_BYTEA_PP(1)))
	{
		const ImagePair *pair = lfirst(cell);
		Datum values[] = {Int32GetDatum(foreach_current_index(cell) + 1),
						  PointerGetDatum(pair->before), PointerGetDatum(pair->after)};
		bool nulls[] = {false, pair->before == NULL, pair->after == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
