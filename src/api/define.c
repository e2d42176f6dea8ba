/*
 * define.c
 *	  scd2.define and scd2.forget.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/release.h"
#include "commands/define.h"

PG_FUNCTION_INFO_V1(scd2_define);
PG_FUNCTION_INFO_V1(scd2_forget);

static Jsonb *
json_argument(FunctionCallInfo fcinfo, int position)
{
	if (PG_ARGISNULL(position))
		elog(ERROR, "scd2.define was not given its options");
	return PG_GETARG_JSONB_P(position);
}

Datum
scd2_define(PG_FUNCTION_ARGS)
{
	require_matching_sql(fcinfo);
	PG_RETURN_OID(define_target(text_argument(fcinfo, 0), json_argument(fcinfo, 1),
								flag_argument(fcinfo, 2), json_argument(fcinfo, 3)));
}

Datum
scd2_forget(PG_FUNCTION_ARGS)
{
	forget_target(target_argument(fcinfo));
	PG_RETURN_VOID();
}
