/*
 * row_image.c
 *	  scd2.row_image: a row as an undo journal keeps it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/json.h"
#include "base/query.h"
#include "port/pg_bitutils.h"
#include "utils/guc.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scd2_row_image);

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
