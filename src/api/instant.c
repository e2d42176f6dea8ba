/*
 * instant.c
 *	  The casts to scd2.instant, and reading one.
 *
 * A timestamptz argument would read dates and bare strings in the session's zone. An instant keeps
 * its text until the definition's zone is known.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_instant_from_date);
PG_FUNCTION_INFO_V1(scd2_instant_from_timestamp);
PG_FUNCTION_INFO_V1(scd2_instant_from_timestamptz);
PG_FUNCTION_INFO_V1(scd2_to_timestamptz);

static Datum
make_instant(Oid type, Datum value)
{
	return CStringGetTextDatum(instant_iso(type, instant_from_datum(type, value)));
}

Datum
scd2_instant_from_date(PG_FUNCTION_ARGS)
{
	return make_instant(DATEOID, PG_GETARG_DATUM(0));
}

Datum
scd2_instant_from_timestamp(PG_FUNCTION_ARGS)
{
	return make_instant(TIMESTAMPOID, PG_GETARG_DATUM(0));
}

Datum
scd2_instant_from_timestamptz(PG_FUNCTION_ARGS)
{
	return make_instant(TIMESTAMPTZOID, PG_GETARG_DATUM(0));
}

Datum
scd2_to_timestamptz(PG_FUNCTION_ARGS)
{
	const char *text = text_argument(fcinfo, 0);

	instant_require_unambiguous(text, "value");
	PG_RETURN_TIMESTAMPTZ(
		instant_parse(text, TIMESTAMPTZOID, zone_parse(text_argument(fcinfo, 1)), "value"));
}
