/*
 * arguments.c
 *	  Reading the arguments that several SQL-callable functions share.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/release.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* For text and scd2.instant. NULL gives NULL. */
char *
text_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

/* For a boolean. NULL gives false. */
bool
flag_argument(FunctionCallInfo fcinfo, int position)
{
	return !PG_ARGISNULL(position) && PG_GETARG_BOOL(position);
}

/* A first argument of type regclass. A call reads it before the others, which may be missing. */
Oid
target_argument(FunctionCallInfo fcinfo)
{
	require_matching_sql(fcinfo);
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("target is null"),
				errhint("Give the name of a history table."));
	return PG_GETARG_OID(0);
}

/* The relation whose row type the first argument has. */
Oid
row_type_argument(FunctionCallInfo fcinfo)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);

	require_matching_sql(fcinfo);
	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("the first argument is of type %s, not a table's row type",
				   format_type_be(type)),
			errhint("Write NULL::my_table, with its schema if a built-in type has the same name."));
	return relid;
}

/* The first so many of merge's arguments after the target. */
Request
request_arguments(FunctionCallInfo fcinfo, int count)
{
	return (Request){.range_start = text_argument(fcinfo, 1),
					 .range_end = text_argument(fcinfo, 2),
					 .prune = flag_argument(fcinfo, 3),
					 .prune_is_given = !PG_ARGISNULL(3),
					 .key_filter = text_argument(fcinfo, 4),
					 .as_of = count >= 5 ? text_argument(fcinfo, 5) : NULL,
					 .full_refresh = count >= 6 && flag_argument(fcinfo, 6),
					 .force = count >= 7 && flag_argument(fcinfo, 7)};
}
