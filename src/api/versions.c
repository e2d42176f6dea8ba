/*
 * versions.c
 *	  scd2.versions: from an array of rows in time order to versions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/names.h"
#include "base/ranges.h"
#include "definition/calendar.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scd2_versions);

static AttrNumber
find_time_column(TupleDesc desc, const char *name)
{
	List *names = NIL;
	List *attnums = NIL;
	Form_pg_attribute column;
	int match;

	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		names = lappend(names, NameStr(TupleDescAttr(desc, i)->attname));
		attnums = lappend_int(attnums, i + 1);
	}
	match = name_match(text_trim(name), names);
	if (match < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("updated_at names column \"%s\", which the rows do not have", name),
				errhint("Their columns are: %s.", name_list_text(names)));

	column = TupleDescAttr(desc, list_nth_int(attnums, match) - 1);
	if (!is_time_type(getBaseType(column->atttypid)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("updated_at \"%s\" is of type %s, not timestamptz, timestamp or date", name,
					   format_type_be(column->atttypid)),
				errhint("Name the column that was given to chain_agg."));
	return column->attnum;
}

/* Converts as a cast does in scd2.chain. */
static TimestampTz
in_utc(Oid type, Instant at, pg_tz *zone)
{
	struct pg_tm parts;
	fsec_t fraction;

	if (type == TIMESTAMPTZOID || TIMESTAMP_NOT_FINITE(at) ||
		timestamp2tm(at, NULL, &parts, &fraction, NULL, NULL) != 0)
		return at;
	return instant_add(at, DetermineTimeZoneOffset(&parts, zone) * USECS_PER_SEC);
}

static void
refuse_element(int position, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("element %d of the chain %s", position + 1, problem),
			errhint("Give an array from chain_agg, and name the column that was its updated_at."));
}

/* The instants of the rows, and INSTANT_MAX after them. */
static TimestampTz *
read_times(const Datum *rows, const bool *nulls, int count, const char *name, pg_tz *zone)
{
	TimestampTz *times = palloc((count + 1) * sizeof(TimestampTz));
	TupleDesc desc = NULL;
	AttrNumber attnum = InvalidAttrNumber;
	Oid type = InvalidOid;

	for (int i = 0; i < count; i++)
	{
		HeapTupleData tuple;
		bool is_null;
		Datum value;

		CHECK_FOR_INTERRUPTS();
		if (nulls[i])
			refuse_element(i, "is null");
		tuple.t_data = DatumGetHeapTupleHeader(rows[i]);
		tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
		/* Anonymous records may each have a type of their own. */
		if (desc == NULL || desc->tdtypeid != HeapTupleHeaderGetTypeId(tuple.t_data) ||
			desc->tdtypmod != HeapTupleHeaderGetTypMod(tuple.t_data))
		{
			if (desc != NULL)
				ReleaseTupleDesc(desc);
			desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(tuple.t_data),
										  HeapTupleHeaderGetTypMod(tuple.t_data));
			attnum = find_time_column(desc, name);
			type = getBaseType(TupleDescAttr(desc, attnum - 1)->atttypid);
		}

		value = heap_getattr(&tuple, attnum, desc, &is_null);
		times[i] = is_null ? INSTANT_MIN : in_utc(type, instant_from_datum(type, value), zone);
		if (TIMESTAMP_NOT_FINITE(times[i]))
			refuse_element(i, "has a null or infinite updated_at");
		if (i > 0 && times[i] <= times[i - 1])
			refuse_element(i, "is not later than the one before it");
	}
	if (desc != NULL)
		ReleaseTupleDesc(desc);
	times[count] = INSTANT_MAX;
	return times;
}

Datum
scd2_versions(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ArrayType *chain = PG_GETARG_ARRAYTYPE_P(0);
	TimestampTz *times;
	Datum *rows;
	bool *nulls;
	int count;

	if (!type_is_rowtype(ARR_ELEMTYPE(chain)))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the chain holds values of type %s, not rows",
				   format_type_be(ARR_ELEMTYPE(chain))),
			errhint(
				"Give chain_agg the whole row, so that its time is kept: chain_agg(l, l.updated_at)."));
	deconstruct_array(chain, ARR_ELEMTYPE(chain), -1, false, TYPALIGN_DOUBLE, &rows, &nulls,
					  &count);
	times = read_times(rows, nulls, count, text_to_cstring(PG_GETARG_TEXT_PP(1)),
					   zone_parse(text_to_cstring(PG_GETARG_TEXT_PP(2))));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	for (int i = 0; i < count; i++)
	{
		Datum values[] = {rows[i], TimestampTzGetDatum(times[i]),
						  TimestampTzGetDatum(times[i + 1])};
		bool is_null[] = {false, false, i == count - 1};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values, is_null);
	}
	return (Datum) 0;
}
