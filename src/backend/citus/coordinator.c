/*
 * coordinator.c
 *	  The parts of a run that differ for a distributed target.
 *
 * The run is planned as on one server, since Citus answers the queries about the source. The shards
 * then commit separately, so whatever can refuse the whole run must do so before any of them
 * writes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "backend/citus/shards.h"
#include "base/json.h"
#include "base/progress.h"
#include "engine/engine.h"
#include "read/target_scan.h"
#include "strategy/strategy.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

typedef struct Totals
{
	const Job *job;
	Outcome *outcome;
	WriteCounts counts;
	Jsonb *tallies; /* of the shards that have counted */
	MemoryContext context;
} Totals;

static void
check_transaction(Oid target)
{
	if (IsTransactionBlock() || IsSubTransaction())
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("distributed target \"%s\" cannot be merged inside a transaction block",
				   get_rel_name(target)),
			errdetail("Its shards commit separately, so a rollback could not take them back."),
			errhint("Call it with autocommit on, and outside any block with an EXCEPTION clause."));
}

static void
alter_apart(Oid target, const char *command)
{
	if (is_locked_by_me(target, AccessShareLock))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot change the columns of distributed target \"%s\" in a transaction that has used it",
				get_rel_name(target)),
			errhint("Make the call a statement of its own."));
	dispatch_to_coordinator(command);
}

static bool
is_empty(const ColumnMap *map)
{
	return !target_has_rows(map->target);
}

static void
add_reply(void *arg, Jsonb *head, const char *rows)
{
	Totals *totals = arg;
	List *warnings = json_get_texts(head, "warnings");
	Jsonb *tally = json_get_object(head, "tally");
	MemoryContext previous = MemoryContextSwitchTo(totals->context);

	if (tally != NULL)
		totals->tallies = DatumGetJsonbP(DirectFunctionCall2(
			jsonb_concat, JsonbPGetDatum(totals->tallies), JsonbPGetDatum(tally)));
	outcome_add(totals->job, head, totals->outcome);
	totals->counts.inserted += json_get_int(head, "inserted", 0);
	totals->counts.updated += json_get_int(head, "updated", 0);
	totals->counts.deleted += json_get_int(head, "deleted", 0);
	MemoryContextSwitchTo(previous);
	progress_report(totals->outcome->seen.rows_read);

	for (int i = 0; i + 1 < list_length(warnings); i += 2)
	{
		const char *detail = list_nth(warnings, i + 1);

		ereport(WARNING, errmsg("%s", (char *) list_nth(warnings, i)),
				detail[0] != '\0' ? errdetail("%s", detail) : 0);
	}
}

static Totals
run_shards(const Job *job, Jsonb *tallies, Outcome *outcome)
{
	Totals totals = {job, outcome, {0}, json_end(json_begin()), CurrentMemoryContext};

	*outcome = outcome_empty(job);
	progress_phase(job->purpose == PURPOSE_WRITE ? "merging shards" : "checking shards");
	if (job->ranges->count > 0)
		dispatch_to_shards(job, tallies, add_reply, &totals);
	return totals;
}

static void
count_on_shards(const Job *job, Outcome *outcome)
{
	run_shards(job, NULL, outcome);
}

static void
rehearse_on_shards(const Job *job, Outcome *outcome)
{
	Job trial = *job;

	job_gather_facts(&trial);
	trial.purpose = PURPOSE_COUNT;
	run_shards(&trial, NULL, outcome);
}

/* Whether the shards must count before they write, which is as much work again. */
static bool
needs_count(const Job *job)
{
	/* A first look at the present finds no key to delete. */
	if (job->target_is_empty && job->map->def->strategy->has_as_of)
		return false;

	/* A prune that is harmless now would not be if the source were emptied meanwhile. */
	return guards_can_refuse(job) ||
		   (job->mode != MODE_MERGE && !job->force && !job->target_is_empty);
}

static WriteCounts
write_on_shards(const Job *job, const Journal *journal, Outcome *outcome)
{
	Job shared = *job;
	Jsonb *tallies = NULL;

	Assert(journal == NULL);

	/* Counting and writing must go by the same facts. */
	if (job->ranges->count > 0)
		job_gather_facts(&shared);
	if (needs_count(&shared))
	{
		Job trial = shared;

		trial.purpose = PURPOSE_COUNT;
		tallies = run_shards(&trial, NULL, outcome).tallies;
		guards_check(&shared, outcome, count_on_shards);
		drift_check_count(&shared, outcome);
	}
	return run_shards(&shared, tallies, outcome).counts;
}

static void
add_rows(void *result, Jsonb *head, const char *rows)
{
	rows_from_text(rows, result);
}

static void
list_on_shards(const Job *job, ReturnSetInfo *result)
{
	dispatch_to_shards(job, NULL, add_rows, result);
}

/* Only the shards are written, and they must not wait for a lock on the shell. */
const Backend citus_backend = {.write_lock = AccessShareLock,
							   .check_transaction = check_transaction,
							   .alter_apart = alter_apart,
							   .require_local = citus_refuse,
							   .is_empty = is_empty,
							   .write = write_on_shards,
							   .rehearse = rehearse_on_shards,
							   .list = list_on_shards};
