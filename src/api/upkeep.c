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
#include "base/names.h"
#include "base/query.h"
#include "catalog/amend.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(scd2_as_owner);
PG_FUNCTION_INFO_V1(scd2_amend);
PG_FUNCTION_INFO_V1(scd2_record_failure);

/* The options that name columns. scd2.definitions shows all of them as text. */
static const char *const amendable[] = {
	"key",			"updated_at",		"order_by",		"check_cols",	  "ignore_cols",
	"deleted_when", "loaded_at",		"scd_id_key",	"overwrite_cols", "update_cols",
	"partial_cols", "first_valid_from", "delete_scope", "valid_until",	  NULL};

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
	Oid journal = target.entry->journal;
	char *value = NULL;

	/* After the target has changed hands, this hands the journal over too. */
	if (OidIsValid(journal) && relation_owner(journal) != target.owner)
	{
		query_push_snapshot();
		(void) target_open_journal(target.entry);
		PopActiveSnapshot();
	}
	if (!PG_ARGISNULL(1))
		value = first_value(text_argument(fcinfo, 1));
	restore_caller(caller);

	if (value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(value));
}

static Jsonb *
options_argument(Jsonb *given)
{
	StringInfo options = json_begin();
	bool is_valid = JB_ROOT_IS_OBJECT(given);
	ListCell *cell;

	foreach(cell, is_valid ? json_names(given) : NIL)
	{
		char *value = json_get_text(given, lfirst(cell));

		json_put_text(options, amendable[choice_parse("option", lfirst(cell), amendable)], value);
		is_valid &= value != NULL;
	}
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options is not a JSON object of strings: %s", json_text(given)),
				errhint("Change options with scd2.set_option."));
	return json_end(options);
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

	if (!PG_ARGISNULL(2))
		json_put_texts(state, "columns", columns_argument(PG_GETARG_ARRAYTYPE_P(2)));
	if (!PG_ARGISNULL(3))
	{
		TimestampTz limit = PG_GETARG_TIMESTAMPTZ(3);

		if (TIMESTAMP_NOT_FINITE(limit))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("expired_before is infinite"), errhint("Give a date or a time."));
		json_put_int(state, "expired_before", Max(limit, entry->state.expired_before));
	}
	catalog_amend(entry->target, options_argument(options), json_end(state));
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
