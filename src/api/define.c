/*
 * define.c
 *	  scd2.define and scd2.forget.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/names.h"
#include "base/query.h"
#include "commands/define.h"
#include "miscadmin.h"

PG_FUNCTION_INFO_V1(scd2_define);
PG_FUNCTION_INFO_V1(scd2_forget);

#define FORCE_ARGUMENT (1 + OPTION_OVERWRITE_COLS)

static Oid
option_type(Option option)
{
	switch (option)
	{
		case OPTION_MAX_DELETE_FRACTION:
			return FLOAT8OID;
		case OPTION_LOOKBACK:
		case OPTION_VALID_TO_OFFSET:
			return INTERVALOID;
		case OPTION_COLUMN_NAMES:
			return JSONBOID;
		case OPTION_KEEP_UNDO:
			return INT4OID;
		default:
			return TEXTOID;
	}
}

/* The options as text, which must not depend on the caller's settings. */
static Definition *
option_arguments(FunctionCallInfo fcinfo)
{
	Definition *def = palloc0(sizeof(Definition));
	Caller caller = become_role(GetUserId());

	for (Option option = 0; option < OPTION_SEARCH_PATH; option++)
	{
		int position = 1 + option + (1 + option >= FORCE_ARGUMENT);

		/* The function of an earlier release has fewer arguments. */
		if (position < PG_NARGS() && !PG_ARGISNULL(position))
			def->option[option] = value_text(option_type(option), PG_GETARG_DATUM(position));
	}
	restore_caller(caller);
	return def;
}

Datum
scd2_define(PG_FUNCTION_ARGS)
{
	RangeVar *name;

	require_writable("scd2.define");
	(void) target_argument(fcinfo);
	name = relation_name_parse("target", text_argument(fcinfo, 0));
	PG_RETURN_OID(
		define_target(name, option_arguments(fcinfo), flag_argument(fcinfo, FORCE_ARGUMENT)));
}

Datum
scd2_forget(PG_FUNCTION_ARGS)
{
	forget_target(target_argument(fcinfo));
	PG_RETURN_VOID();
}
