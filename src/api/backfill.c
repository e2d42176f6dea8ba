/*
 * backfill.c
 *	  scd2.backfill, and scd2.batches for callers that commit by themselves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "api/arguments.h"
#include "base/ranges.h"
#include "commands/batches.h"
#include "executor/spi.h"
#include "funcapi.h"

PG_FUNCTION_INFO_V1(scd2_backfill);
PG_FUNCTION_INFO_V1(scd2_batches);

static Backfill
backfill_arguments(FunctionCallInfo fcinfo, int only_missing_position)
{
	return (Backfill){
		.request = {.range_start = text_argument(fcinfo, 1), .range_end = text_argument(fcinfo, 2)},
		.batch = {INTERVALOID, PG_GETARG_DATUM(3), PG_ARGISNULL(3)},
		.only_missing = flag_argument(fcinfo, only_missing_position)};
}

Datum
scd2_backfill(PG_FUNCTION_ARGS)
{
	Oid target = target_argument(fcinfo);
	bool can_commit = fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
					  !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
	Backfill backfill;

	SPI_connect_ext(can_commit ? SPI_OPT_NONATOMIC : 0);
	backfill = backfill_arguments(fcinfo, 6);
	backfill.request.prune = flag_argument(fcinfo, 4);
	backfill.request.prune_is_given = !PG_ARGISNULL(4);
	backfill.request.key_filter = text_argument(fcinfo, 5);
	backfill.request.force = flag_argument(fcinfo, 7);
	backfill_target(target, &backfill, can_commit);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
scd2_batches(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Backfill backfill = backfill_arguments(fcinfo, 4);
	Run *run = run_begin(target_argument(fcinfo), false);
	const Calendar *calendar = run->job.map->calendar;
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
