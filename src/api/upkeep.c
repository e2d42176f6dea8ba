/*
 * upkeep.c
 *	  What the PL/pgSQL routines of upkeep cannot do by themselves.
 *
 * Anyone can call these, so each checks for the target's owner, and takes nothing that could break
 * the public views or reach another target.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/json.h"
#include "base/query.h"
#include "base/routine.h"
#include "catalog/amend.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_as_owner);
PG_FUNCTION_INFO_V1(scd2_amend);
PG_FUNCTION_INFO_V1(scd2_record_failure);

/* Runs a statement under a new snapshot, and returns the text of its first value, or NULL. */
static char *
first_value(const char *sql)
{
	MemoryContext context = CurrentMemoryContext;
	char *value = NULL;
	int result;

	SPI_connect();
	result = SPI_execute(sql, false, 0);
	if (result < 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("statement cannot be run for a target's owner: %s", sql),
				errhint("Give no COPY to or from the client, and no transaction control."));
	if (SPI_tuptable != NULL && SPI_processed > 0 && SPI_tuptable->tupdesc->natts > 0)
		value = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
	if (value != NULL)
		value = MemoryContextStrdup(context, value);
	SPI_finish();
	return value;
}

Datum
scd2_as_owner(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), true);
	Caller caller = become_target_owner(target);
	char *value = NULL;

	if (!PG_ARGISNULL(1))
	{
		bool is_remote = relation_is_remote(target.entry->target);

		remote_reads_begin(is_remote);
		value = first_value(text_argument(fcinfo, 1));
		remote_reads_end(is_remote);
	}
	restore_caller(caller);

	if (value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(value));
}

static List *
columns_argument(ArrayType *given)
{
	List *names = NIL;
	Datum *values;
	int count;

	/* With nowhere to note them, this refuses NULLs. */
	deconstruct_array(given, TEXTOID, -1, false, TYPALIGN_INT, &values, NULL, &count);
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(values[i]));
	return names;
}

Datum
scd2_amend(PG_FUNCTION_ARGS)
{
	const CatalogEntry *entry = target_open(target_argument(fcinfo), true).entry;
	Jsonb *options = PG_ARGISNULL(1) ? json_end(json_begin()) : PG_GETARG_JSONB_P(1);
	StringInfo state = json_begin();

	(void) routine_call("vet_amendment", typed_json(options),
						{TIMESTAMPTZOID, PG_GETARG_DATUM(3), PG_ARGISNULL(3)});
	if (!PG_ARGISNULL(2))
		json_put_texts(state, "columns", columns_argument(PG_GETARG_ARRAYTYPE_P(2)));
	if (!PG_ARGISNULL(3))
		json_put_int(state, "expired_before",
					 Max(PG_GETARG_TIMESTAMPTZ(3), entry->state.expired_before));
	if (!PG_ARGISNULL(4))
		json_put_object(state, "expired_rows", PG_GETARG_JSONB_P(4));
	if (!PG_ARGISNULL(5))
	{
		json_put_object(state, "slices", json_get_object(PG_GETARG_JSONB_P(5), "slices"));
		json_put_object(state, "positions", json_get_object(PG_GETARG_JSONB_P(5), "positions"));
	}
	catalog_amend(entry->target, options, json_end(state));
	PG_RETURN_VOID();
}

/* It takes no turn, since waiting for one may be what failed. */
Datum
scd2_record_failure(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);

	require_may_change(target);
	catalog_record_failure(target);
	PG_RETURN_VOID();
}
