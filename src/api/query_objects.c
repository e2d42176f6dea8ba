/*
 * query_objects.c
 *	  scd2_engine.query_objects: what a source_query names, according to the parser.
 *
 * The portable edition asks pg_depend about a temporary view. That would not do here, where a
 * member of the owner works in a restricted operation, which can make no temporary object.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "definition/fragment.h"
#include "definition/rights.h"
#include "definition/source_access.h"
#include "funcapi.h"
#include "miscadmin.h"

PG_FUNCTION_INFO_V1(scd2_query_objects);

/* Parsing can run a domain's check, which is the owner's code, so it is done as the owner. */
Datum
scd2_query_objects(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid owner = PG_GETARG_OID(2);
	Definition settings = {0};
	const char *select;
	Objects named;
	Caller caller;

	if (!member_can_set_role(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be able to SET ROLE \"%s\"", GetUserNameFromId(owner, false)));
	InitMaterializedSRF(fcinfo, 0);

	save_settings(&settings);
	settings.option[OPTION_SEARCH_PATH] = text_argument(fcinfo, 1);
	settings.option[OPTION_TIME_ZONE] = "UTC";
	caller = become_owner(&settings, owner);
	select = fragment_select("source_query", text_argument(fcinfo, 0));
	named = query_named_objects(fragment_analyze_select("source_query", select));
	restore_caller(caller);

	for (int i = 0; i < list_length(named.ids); i++)
	{
		Datum values[] = {ObjectIdGetDatum(list_nth_oid(named.classes, i)),
						  ObjectIdGetDatum(list_nth_oid(named.ids, i))};
		bool nulls[] = {false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
