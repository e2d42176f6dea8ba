/*
 * merge.c
 *	  scd2.merge and scd2.apply.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(scd2_merge);
PG_FUNCTION_INFO_V1(scd2_apply);

Datum
scd2_merge(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);
	Request request = request_arguments(fcinfo, 7);
	char *summary;

	run_merge(target, &request, &summary);
	ereport(NOTICE, errmsg("%s %s", get_rel_name(target), summary));
	PG_RETURN_VOID();
}

Datum
scd2_apply(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);
	Request request = request_arguments(fcinfo, 7);

	return run_merge(target, &request, NULL);
}
