/*
 * merge.c
 *	  The calls that change a history in one transaction.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(scd2_merge);
PG_FUNCTION_INFO_V1(scd2_apply);
PG_FUNCTION_INFO_V1(scd2_audit);

#define CHECKS_ARGUMENT 8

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

static List *
check_arguments(FunctionCallInfo fcinfo)
{
	List *checks = NIL;
	Datum *texts;
	bool *nulls;
	int count = 0;

	if (!PG_ARGISNULL(CHECKS_ARGUMENT))
		deconstruct_array(PG_GETARG_ARRAYTYPE_P(CHECKS_ARGUMENT), TEXTOID, -1, false, TYPALIGN_INT,
						  &texts, &nulls, &count);
	for (int i = 0; i < count; i++)
		checks = lappend(checks, fragment_select(psprintf("check %d", i + 1),
												 nulls[i] ? "" : TextDatumGetCString(texts[i])));
	return checks;
}

Datum
scd2_audit(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);
	Request request = request_arguments(fcinfo, 7);

	return audit_merge(target, &request, check_arguments(fcinfo));
}
