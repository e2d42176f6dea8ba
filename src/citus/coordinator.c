/*
 * coordinator.c
 *	  The parts of a run that differ for a distributed target.
 *
 * The run is planned as on one server, since Citus answers the surveys. The shards then commit
 * separately, so whatever can refuse the whole run must do so before any of them writes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "citus/shards.h"
#include "definition/target.h"
#include "miscadmin.h"
#include "run/run.h"
#include "util/json.h"
#include "util/progress.h"
#include "util/query.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

typedef struct Totals
{
	const Job *job;
	Outcome *outcome;
	WriteCounts counts;
	MemoryContext context;
} Totals;

/* The ALTER TABLE that the target needs, or NULL. This takes no lock on it. */
static char *
pending_change(const Entry *entry)
{
	Session session = session_enter(entry->def, relation_owner(entry->target));
	Source *source = source_open(entry->def);
	char *command;

	AcceptInvalidationMessages();
	citus_check_tables(entry->def, source, entry->target);
	command = target_alter_sql(entry->target, entry->def, source, entry->state.columns, true);
	session_leave(session);
	return command;
}

/* The shards must see new columns, so these are committed apart from the run, and before it. */
static void
follow_columns(Oid target)
{
	const Entry *entry;
	Session session;
	char *command;

	if (pending_change(catalog_read(target)) == NULL)
		return;
	entry = catalog_take_turn(target, false);
	if ((command = pending_change(entry)) == NULL)
		return;

	if (is_locked_by_me(target, AccessShareLock))
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg(
				"cannot change the columns of distributed target \"%s\" in a transaction that has used it",
				get_rel_name(target)),
			errhint("Make the call a statement of its own."));
	session = session_enter(entry->def, relation_owner(target));
	dispatch_to_coordinator(command);
	session_leave(session);
	AcceptInvalidationMessages();
}

/* Comes before a run that writes has taken any lock. */
void
citus_prepare_run(Oid target)
{
	if (!citus_is_distributed(target))
		return;
	PreventCommandIfReadOnly("a change to a history");
	require_owner(target);
	if (IsTransactionBlock() || IsSubTransaction())
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("distributed target \"%s\" cannot be merged inside a transaction block",
				   get_rel_name(target)),
			errdetail("Its shards commit separately, so a rollback could not take them back."),
			errhint("Call it with autocommit on, and outside any block with an EXCEPTION clause."));

	query_push_snapshot();
	follow_columns(target);
	PopActiveSnapshot();
}

static void
add_reply(void *arg, Jsonb *head, const char *rows)
{
	Totals *totals = arg;
	List *warnings = json_get_texts(head, "warnings");
	MemoryContext previous = MemoryContextSwitchTo(totals->context);

	outcome_add(totals->job, head, totals->outcome, &totals->counts);
	MemoryContextSwitchTo(previous);
	progress_report(totals->outcome->rows_read);

	for (int i = 0; i + 1 < list_length(warnings); i += 2)
	{
		const char *detail = list_nth(warnings, i + 1);

		ereport(WARNING, errmsg("%s", (char *) list_nth(warnings, i)),
				detail[0] != '\0' ? errdetail("%s", detail) : 0);
	}
}

static WriteCounts
run_shards(Task task, const Job *job, Outcome *outcome)
{
	Totals totals = {job, outcome, {0}, CurrentMemoryContext};

	*outcome = outcome_empty(job);
	progress_phase(task == TASK_WRITE ? "merging shards" : "checking shards");
	if (job->ranges->count > 0)
		dispatch_to_shards(task, job, add_reply, &totals);
	return totals.counts;
}

/* Like engine_run() without a callback. */
void
citus_count(const Job *job, Outcome *outcome)
{
	run_shards(TASK_COUNT, job, outcome);
}

/* Checks the guards and writes. */
WriteCounts
citus_write(const Job *job, Outcome *outcome)
{
	Job shared = *job;

	/* Both passes must go by the same dumps. */
	if (job->layout->def->strategy == STRATEGY_DUMPS && job->ranges->count > 0)
	{
		facts_from_json(&shared, job_to_json(job));
		shared.extent = job->extent;
	}
	if (guards_can_refuse(&shared))
	{
		Job trial = shared;

		trial.only_counts = true;
		citus_count(&trial, outcome);
		guards_check(&shared, outcome);
	}
	return run_shards(TASK_WRITE, &shared, outcome);
}

static void
add_rows(void *result, Jsonb *head, const char *rows)
{
	rows_from_text(rows, result);
}

/* Calls a lister on each shard if the target is distributed, and otherwise here. */
void
citus_list(Lister lister, const Job *job, ReturnSetInfo *result)
{
	Task task = TASK_VERSIONS;

	if (!citus_is_distributed(job->layout->target))
	{
		lister(job, result);
		return;
	}
	while (task_listers[task] != lister)
		task++;
	dispatch_to_shards(task, job, add_rows, result);
}
