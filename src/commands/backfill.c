/*
 * backfill.c
 *	  Merges the batches of a backfill, and commits each.
 */
#include "postgres.h"

#include "commands/batches.h"
#include "executor/spi.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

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

/* The caller must have connected to SPI, whose memory outlives the commits. */
void
backfill_target(Oid target, Backfill *backfill, bool can_commit)
{
	Run *run;

	run_prepare(target, backfill->request.force);
	run = run_begin(target, true);
	batches_check(run, backfill);
	if (!can_commit)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
			errmsg("scd2.backfill cannot commit its batches inside a transaction block"),
			errhint(
				"Call it with autocommit on, or use scd2.merge, which does it all in one transaction."));
	batches_plan(run, backfill);
	run_end();

	if (backfill->batches == NIL)
		ereport(NOTICE, errmsg("%s has nothing to backfill", get_rel_name(target)));
	run_batches(target, backfill);
	batches_finish(target, backfill);
}
