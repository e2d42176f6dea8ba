/*
 * run.c
 *	  One merge, from taking its turn to its row in scd2.runs.
 *
 * The order at the start matters. The catalog row comes first, so that a run that waits holds no
 * lock that the one at work may need. Then come the locks, and only then the snapshot, so that it
 * shows the other run's work and no TRUNCATE can slip in behind it.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "citus/citus.h"
#include "definition/names.h"
#include "definition/target.h"
#include "miscadmin.h"
#include "run/journal.h"
#include "run/run.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "util/progress.h"
#include "util/query.h"
#include "util/snapshot.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

void
target_lock(Oid relid, bool for_writing)
{
	/* Of a distributed target, only the shards are written. */
	LOCKMODE mode =
		for_writing && !citus_is_distributed(relid) ? RowExclusiveLock : AccessShareLock;
	const char *name = get_rel_name(relid);

	/* The table may go, or change hands, during the wait. */
	LockRelationOid(relid, mode);
	require_not_dropped(relid, name);
	if (for_writing)
		require_owner(relid);
	target_check_kind(relid);
	(void) find_all_inheritors(relid, mode, NULL);
	require_visible_rows(list_make1_oid(relid), for_writing);
}

/* Takes the target's turn, or just reads its definition, and locks it. */
Target
target_open(Oid relid, bool for_writing)
{
	Target target;

	if (for_writing)
	{
		PreventCommandIfReadOnly("a change to a history");
		require_owner(relid);
		target.entry = catalog_take_turn(relid, false);
	}
	else
		target.entry = catalog_read(relid);

	target_lock(relid, for_writing);
	target.owner = relation_owner(relid);
	return target;
}

Session
target_session(Target target)
{
	Session session = session_enter(target.entry->def, target.owner);

	require_reader(target.entry->target);
	return session;
}

/* Pushes a snapshot, which run_end() pops. */
Run *
run_begin(Oid relid, bool for_writing)
{
	Run *run = palloc0(sizeof(Run));
	Session session;
	Definition *def;
	State *state;
	Layout *layout;

	if (for_writing)
		citus_prepare_run(relid);
	run->target = target_open(relid, for_writing);
	def = run->target.entry->def;
	state = &run->target.entry->state;

	session = target_session(run->target);
	run->source = source_open(def);
	require_visible_rows(run->source->relations, for_writing);
	if (for_writing)
		query_push_snapshot();
	else
		PushActiveSnapshot(GetActiveSnapshot());

	citus_check_tables(def, run->source, relid);
	run->job.layout = layout = layout_for_run(def, run->source, relid, state->columns);
	run->job.clock = run->record.started_at = GetCurrentTimestamp();
	run->job.target_is_empty = stored_is_empty(layout);
	run->begin = INSTANT_MIN;
	if (def->option[OPTION_BEGIN_AT] != NULL)
		run->begin = bucket_of(layout->calendar,
							   calendar_parse_bound(layout->calendar, def->option[OPTION_BEGIN_AT],
													"begin_at"))
						 .start;
	session_leave(session);

	run->was_emptied = run->job.target_is_empty && state->has_rows;
	if (run->was_emptied)
	{
		state_forget_progress(state);
		state->horizon = INSTANT_MIN;
		state->has_rows = false;
	}
	return run;
}

/* Computes the chains of a planned run, and leaves the target as it is. */
void
run_preview(Run *run, Lister lister, ReturnSetInfo *result)
{
	const Entry *entry = run->target.entry;

	target_sync_columns(entry->target, entry->def, run->source, entry->state.columns, false);
	run->job.in_key_order = true;
	citus_list(lister, &run->job, result);
}

static bool
wrote_rows(const Run *run)
{
	const WriteCounts *counts = &run->record.counts;

	return counts->inserted + counts->updated + counts->deleted > 0;
}

static void
advance_state(Run *run)
{
	const Job *job = &run->job;
	State *state = &run->target.entry->state;
	ListCell *cell;

	state->has_rows = wrote_rows(run) ? !stored_is_empty(job->layout) : !job->target_is_empty;
	foreach(cell, run->source->names)
	{
		if (!name_in(state->columns, lfirst(cell)))
			state->columns = lappend(state->columns, lfirst(cell));
	}

	if (reads_current_state(job->layout->def))
	{
		state->as_of = job->as_of;
		return;
	}
	if (run->outcome.newest != INSTANT_MIN)
		state->horizon =
			Max(state->horizon, bucket_of(job->layout->calendar, run->outcome.newest).end);
	if (job->key_filter == NULL)
	{
		marks_advance(run);
		coverage_advance(run);
	}
}

/* Runs the engine, the guards and the writer. "journal" may be NULL. */
WriteCounts
write_chains(Job *job, const Journal *journal, Outcome *outcome)
{
	Writer *writer = writer_begin(job->layout, journal, job->target_is_empty);

	/* Sorted rows make the index cheap to build, and number an identity the same way each time. */
	job->in_key_order = job->target_is_empty || !writer->is_plain;
	engine_run(job, writer_put_chain, writer, outcome);
	guards_check(job, outcome);
	return writer_finish(writer);
}

static void
write_history(Run *run)
{
	Entry *entry = run->target.entry;
	Job *job = &run->job;
	Jsonb *state_before = state_to_json(&entry->state);
	Journal journal = {journal_open(entry), run->record.run_id};

	if (run->was_emptied)
		journal_clear(entry);
	if (target_sync_columns(entry->target, entry->def, run->source, entry->state.columns, true))
		job->layout = layout_for_run(entry->def, run->source, entry->target, entry->state.columns);

	/* An index is cheaper to build afterwards, but not while trigger events are pending. */
	if (job->target_is_empty && target_defers_triggers(entry->target) &&
		!target_has_index(job->layout))
		target_create_index(job->layout);

	if (citus_is_distributed(entry->target))
		run->record.counts = citus_write(job, &run->outcome);
	else
		run->record.counts =
			write_chains(job, OidIsValid(journal.relid) ? &journal : NULL, &run->outcome);

	if (job->target_is_empty && !target_has_index(job->layout))
	{
		progress_phase("building index");
		target_create_index(job->layout);
	}
	if (wrote_rows(run))
		journal_close_run(entry, run->record.run_id, state_before);
	progress_phase("finishing");
	advance_state(run);
}

/* Carries out a planned run. */
void
run_write(Run *run)
{
	Session session;

	if (run->record.run_id == 0)
		run->record.run_id = catalog_next_run_id();
	session = target_session(run->target);
	progress_begin(run->target.entry->target);
	PG_TRY();
	{
		write_history(run);
	}
	PG_FINALLY();
	{
		progress_end();
	}
	PG_END_TRY();
	session_leave(session);
	catalog_save(run->target.entry);
}

/* Adds the run to scd2.runs, and returns its row. */
Datum
run_record(Run *run, const char *status)
{
	const Layout *layout = run->job.layout;

	run->record.status = status;
	run->record.rows_read = run->outcome.rows_read;
	if (!reads_current_state(layout->def))
		run->record.ranges = ranges_in_utc(layout->calendar, run->job.ranges);
	return catalog_record_run(run->target.entry, &run->record);
}

/* What a run did, for a NOTICE. Times are in the definition's zone. */
static char *
run_summary(const Run *run)
{
	const Layout *layout = run->job.layout;
	const WriteCounts *counts = &run->record.counts;
	TimeRange range = ranges_hull(run->job.ranges);
	Session session = session_enter(layout->def, GetUserId());
	Oid type = layout->calendar->type;
	char *scope;

	if (reads_current_state(layout->def))
		scope = psprintf("as of %s", instant_text(TIMESTAMPTZOID, run->job.as_of));
	else if (run->job.ranges->count == 0)
		scope = "no new rows";
	else
		scope =
			psprintf("[%s, %s)", instant_text(type, range.start), instant_text(type, range.end));
	session_leave(session);

	return psprintf("%s: %lld read, %lld inserted, %lld updated, %lld deleted", scope,
					(long long) run->outcome.rows_read, (long long) counts->inserted,
					(long long) counts->updated, (long long) counts->deleted);
}

void
run_end(void)
{
	PopActiveSnapshot();
}

/* A whole run. Only its row and its summary, if one is asked for, stay in the caller's memory. */
Datum
run_merge(Oid relid, const Request *request, char **summary)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 run", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Run *run = run_begin(relid, true);
	Datum row;

	run_plan(run, request);
	run_write(run);
	row = run_record(run, "succeeded");
	if (summary != NULL)
		*summary = MemoryContextStrdup(previous, run_summary(run));
	run_end();

	MemoryContextSwitchTo(previous);
	row = datumCopy(row, false, -1);
	MemoryContextDelete(context);
	return row;
}
