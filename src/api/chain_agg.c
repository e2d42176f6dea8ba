/*
 * chain_agg.c
 *	  The support functions of the aggregate scd2.chain_agg.
 */
#include "postgres.h"

#include "api/winner_set.h"
#include "base/compat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(scd2_chain_agg_step);
PG_FUNCTION_INFO_V1(scd2_chain_agg_combine);
PG_FUNCTION_INFO_V1(scd2_chain_agg_serialize);
PG_FUNCTION_INFO_V1(scd2_chain_agg_deserialize);
PG_FUNCTION_INFO_V1(scd2_chain_agg_final);

#define VALUE_ARGUMENT 1
#define TIME_ARGUMENT 2
#define GRAIN_ARGUMENT 3
#define ZONE_ARGUMENT 4

/* What one call in a query keeps between rows, for all its groups. */
typedef struct CallCache
{
	WinnerKind kind;
	Calendar calendar;
	bool is_constant; /* grain and time_zone are */
} CallCache;

static MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "a support function of chain_agg was called outside an aggregate");
	return context;
}

static char *
option_argument(FunctionCallInfo fcinfo, int position, char *otherwise)
{
	if (position >= PG_NARGS() || PG_ARGISNULL(position))
		return otherwise;
	return text_to_cstring(PG_GETARG_TEXT_PP(position));
}

static bool
arguments_are_constant(FunctionCallInfo fcinfo)
{
	Aggref *aggregate = AggGetAggref(fcinfo);

	/* The aggregate's arguments lack the state, which is this function's first. */
	for (int i = GRAIN_ARGUMENT; i < PG_NARGS(); i++)
	{
		if (aggregate == NULL ||
			!IsA(list_nth_node(TargetEntry, aggregate->args, i - 1)->expr, Const))
			return false;
	}
	return true;
}

static CallCache *
call_cache(FunctionCallInfo fcinfo)
{
	CallCache *cache = fcinfo->flinfo->fn_extra;
	WinnerKind *kind;

	if (likely(cache != NULL && cache->is_constant))
		return cache;
	if (cache == NULL)
	{
		cache = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(CallCache));
		kind = &cache->kind;
		kind->type = get_fn_expr_argtype(fcinfo->flinfo, VALUE_ARGUMENT);
		kind->collation = PG_GET_COLLATION();
		kind->time_type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, TIME_ARGUMENT));
		get_typlenbyvalalign(kind->type, &kind->length, &kind->by_value, &kind->align);
		if (!is_time_type(kind->time_type) || kind->length < -1)
			ereport(
				ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("chain_agg does not take these types"),
				errhint(
					"Give a value that a column could hold, and a timestamptz, timestamp or date."));
		fcinfo->flinfo->fn_extra = cache;
	}

	kind = &cache->kind;
	kind->grain = grain_parse(option_argument(fcinfo, GRAIN_ARGUMENT, "none"));
	kind->zone = zone_parse(option_argument(fcinfo, ZONE_ARGUMENT, "UTC"));
	if (kind->grain != cache->calendar.grain || kind->zone != cache->calendar.zone)
		cache->calendar = (Calendar){kind->time_type, kind->grain, kind->zone};
	cache->is_constant = arguments_are_constant(fcinfo);
	return cache;
}

Datum
scd2_chain_agg_step(PG_FUNCTION_ARGS)
{
	MemoryContext context = aggregate_context(fcinfo);
	CallCache *cache = call_cache(fcinfo);
	const WinnerKind *kind = &cache->kind;
	WinnerSet *set =
		PG_ARGISNULL(0) ? winner_set_create(kind, context) : (WinnerSet *) PG_GETARG_POINTER(0);
	Winner candidate = {.is_null = PG_ARGISNULL(VALUE_ARGUMENT)};
	bool has_time = !PG_ARGISNULL(TIME_ARGUMENT);

	winner_set_require_kind(set, kind);
	if (has_time)
		candidate.at = instant_from_datum(kind->time_type, PG_GETARG_DATUM(TIME_ARGUMENT));
	if (!has_time || TIMESTAMP_NOT_FINITE(candidate.at))
		ereport(ERROR,
				errcode(has_time ? ERRCODE_DATETIME_VALUE_OUT_OF_RANGE
								 : ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("updated_at is %s in a row given to chain_agg",
					   has_time ? instant_text(kind->time_type, candidate.at) : "null"),
				errhint("Correct the row, or leave it out with FILTER (WHERE isfinite(...))."));
	candidate.bucket = bucket_of(&cache->calendar, candidate.at).start;

	if (!candidate.is_null)
	{
		candidate.value = PG_GETARG_DATUM(VALUE_ARGUMENT);
		if (kind->length == -1)
			candidate.value = PointerGetDatum(PG_DETOAST_DATUM(candidate.value));
		if (!kind->by_value)
			candidate.size =
				kind->length > 0 ? kind->length : VARSIZE(DatumGetPointer(candidate.value));
	}
	winner_set_add(set, &candidate);
	PG_RETURN_POINTER(set);
}

Datum
scd2_chain_agg_combine(PG_FUNCTION_ARGS)
{
	MemoryContext context = aggregate_context(fcinfo);
	WinnerSet *set = PG_ARGISNULL(0) ? NULL : (WinnerSet *) PG_GETARG_POINTER(0);
	const WinnerSet *other = PG_ARGISNULL(1) ? NULL : (WinnerSet *) PG_GETARG_POINTER(1);

	if (other != NULL)
	{
		if (set == NULL)
			set = winner_set_create(&other->kind, context);
		winner_set_require_kind(set, &other->kind);
		for (int i = 0; i < other->count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			winner_set_add(set, &other->winners[i]);
		}
	}
	if (set == NULL)
		PG_RETURN_NULL();
	PG_RETURN_POINTER(set);
}

Datum
scd2_chain_agg_serialize(PG_FUNCTION_ARGS)
{
	(void) aggregate_context(fcinfo);
	PG_RETURN_BYTEA_P(winner_set_serialize((WinnerSet *) PG_GETARG_POINTER(0)));
}

Datum
scd2_chain_agg_deserialize(PG_FUNCTION_ARGS)
{
	(void) aggregate_context(fcinfo);
	PG_RETURN_POINTER(winner_set_deserialize(PG_GETARG_BYTEA_PP(0)));
}

Datum
scd2_chain_agg_final(PG_FUNCTION_ARGS)
{
	(void) aggregate_context(fcinfo);
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_ARRAYTYPE_P(winner_set_array((WinnerSet *) PG_GETARG_POINTER(0)));
}
