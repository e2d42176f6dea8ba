/*
 * preview.c
 *	  The calls that compute as a run does, and write nothing.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "funcapi.h"

PG_FUNCTION_INFO_V1(scd2_snapshot_range);
PG_FUNCTION_INFO_V1(scd2_diff);
PG_FUNCTION_INFO_V1(scd2_verify);

static ReturnSetInfo *
begin_result(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, 0);
	return (ReturnSetInfo *) fcinfo->resultinfo;
}

Datum
scd2_snapshot_range(PG_FUNCTION_ARGS)
{
	Oid target = row_type_argument(fcinfo);

	preview_versions(target, request_arguments(fcinfo, 4), begin_result(fcinfo));
	return (Datum) 0;
}

Datum
scd2_diff(PG_FUNCTION_ARGS)
{
	Oid target = row_type_argument(fcinfo);
	Request request = request_arguments(fcinfo, 5);

	preview_changes(target, &request, begin_result(fcinfo));
	return (Datum) 0;
}

Datum
scd2_verify(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);

	verify_target(target, flag_argument(fcinfo, 1), begin_result(fcinfo));
	return (Datum) 0;
}
