/*
 * backfill.c
 *	  scd2.backfill, and scd2.batches for callers that commit by themselves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "api/arguments.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "run/batches.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

PG_FUNCTION_INFO_V1(scd2_backfill);
PG_FUNCTION_INFO_V1(scd2_batches);

static Backfill
backfill_arguments(FunctionCallInfo fcinfo, int only_missing_position)
{
	if (PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("batch is null"),
				errhint("Give an interval such as '1 month', or leave it out."));
	return (Backfill){
		.request = {.range_start = text_argument(fcinfo, 1), .range_end = text_argument(fcinfo, 2)},
		.batch = *PG_GETARG_INTERVAL_P(3),
		.only_missing = flag_argument(fcinfo, only_missing_position)};
}

static char *
duration_text(int64 microseconds)
{
	long long seconds = (microseconds + USECS_PER_SEC / 2) / USECS_PER_SEC;

	return psprintf("%02lld:%02lld:%02lld", seconds / SECS_PER_HOUR,
					seconds / SECS_PER_MINUTE % MINS_PER_HOUR, seconds % SECS_PER_MINUTE);
}

static void
run_batches(Oid target, const Backfill *backfill)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 batch", ALLOCSET_DEFAULT_SIZES);
	TimestampTz started_at = GetCurrentTimestamp();
	int count = list_length(backfill->batches);

	for (int i = 0; i < count; i++)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		Request request = backfill->request;
		char *summary;
		char *name;

		request.range = list_nth(backfill->batches, i);
		run_merge(target, &request, &summary);
		name = get_rel_name(target);
		SPI_commit();

		ereport(NOTICE, errmsg("%s batch %d of %d %s; %s left", name, i + 1, count, summary,
							   duration_text((GetCurrentTimestamp() - started_at) / (i + 1) *
											 (count - i - 1))));
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
}

Datum
scd2_backfill(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);
	bool can_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
					  !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
	Backfill backfill;
	Run *run;

	/* SPI's memory outlives the commits. */
	SPI_connect_ext(can_commit ? SPI_OPT_NONATOMIC : 0);
	backfill = backfill_arguments(fcinfo, 6);
	backfill.request.prune = flag_argument(fcinfo, 4);
	backfill.request.key_filter = text_argument(fcinfo, 5);
	backfill.request.force = flag_argument(fcinfo, 7);

	run = run_begin(target, true);
	batches_check(run, &backfill);
	if (!can_commit)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
			errmsg("scd2.backfill cannot commit its batches inside a transaction block"),
			errhint(
				"Call it with autocommit on, or use scd2.merge, which does it all in one transaction."));
	batches_plan(run, &backfill);
	run_end();

	if (backfill.batches == NIL)
		ereport(NOTICE, errmsg("%s has nothing to backfill", get_rel_name(target)));
	run_batches(target, &backfill);
	batches_finish(target, &backfill);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
scd2_batches(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Backfill backfill = backfill_arguments(fcinfo, 4);
	Run *run = run_begin(target_argument(fcinfo), false);
	const Calendar *calendar = run->job.layout->calendar;
	ListCell *cell;

	batches_check(run, &backfill);
	batches_plan(run, &backfill);
	run_end();

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, backfill.batches)
	{
		const TimeRange *batch = lfirst(cell);
		Datum values[] = {TimestampTzGetDatum(calendar_to_utc(calendar, batch->start)),
						  TimestampTzGetDatum(calendar_to_utc(calendar, batch->end))};
		bool nulls[] = {false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
