/*
 * merge.c
 *	  Carries out a planned run, and records it.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/progress.h"
#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "commands/adopt.h"
#include "commands/run.h"
#include "ddl/target_table.h"
#include "definition/source_access.h"
#include "engine/watch.h"
#include "miscadmin.h"
#include "read/chain_index.h"
#include "state/marks.h"
#include "strategy/strategy.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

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
	const Strategy *strategy = strategy_of(job->map->def);
	State *state = &run->target.entry->state;
	List *columns = job->map->source->stored_names;

	state->has_rows =
		wrote_rows(run) ? !run->target.backend->is_empty(job->map) : !job->target_is_empty;
	state->columns = list_concat(state->columns, names_without(columns, state->columns));
	state->departed = names_without(state->columns, columns);
	state->tables = source_tables(job->map);
	state->first_dumps = run->first_dumps;
	state->dumps = strategy->finish_job ? strategy->finish_job(job, &run->outcome) : NULL;

	/* A run that goes by marks leaves days merged that no slice knows of. */
	state->slices = NULL;
	if (run->survey != NULL)
		survey_record(run->survey, job, wrote_rows(run), &run->outcome, state);

	if (runs_of(job)->advance != NULL)
		runs_of(job)->advance(state, job, &run->outcome);
}

static void
warn_of_rows_without_time(const Run *run)
{
	long long count = run->outcome.seen.rows_without_time;
	const char *option = run->job.map->def->option[OPTION_UPDATED_AT];

	if (count > 0 && !null_times_are_settled(run->job.map->def, &run->target.entry->state))
		ereport(
			WARNING,
			errmsg_plural("%lld source row was left out, because its updated_at (%s) is null",
						  "%lld source rows were left out, because their updated_at (%s) is null",
						  count, count, option),
			errhint(
				"Give such rows a time and merge that range, or leave them out with a view or a source_query."));
}

/*
 * Rows that row security newly hides would look deleted. On current state, the guards refuse the
 * run if it deletes a key. A run that replaces the past is refused here, since it can also erase
 * versions, which no guard counts.
 */
static void
guard_hidden_rows(Job *job, State *state)
{
	const ColumnMap *map = job->map;
	bool deletes = deletes_missing_keys(map->def);
	bool replaces = runs_of(job)->replaces_past(job);
	bool is_forced = job->force && (replaces || deletes);
	bool is_whole = job->key_filter == NULL && (!map->def->strategy->has_ranges ||
												job->is_catch_up || job->mode == MODE_FULL_REFRESH);
	bool settles = job->target_is_empty || (is_forced && is_whole);
	char *hidden_in = source_weigh_row_security(map->source, &state->settled, settles);

	/* A run that is forced for some keys or some time passes, and settles nothing for the rest. */
	if (is_forced)
		hidden_in = NULL;
	if (hidden_in != NULL && replaces)
		refuse_hidden_rows(map->target, hidden_in);
	job->hidden_in = deletes ? hidden_in : NULL;
}

/* Has the backend write, and refuses the surprises while that can still leave no trace. */
static void
write_watched(Run *run, const Journal *journal)
{
	const Backend *backend = run->target.backend;
	State *state = &run->target.entry->state;
	Job *job = &run->job;
	bool rereads = job_rereads(run->survey, job);

	if (backend->rehearse == NULL)
		vet_repeated_hour(job, state);
	state->positions = run->survey != NULL && backend->rehearse == NULL
						   ? follow_positions(run->survey, job, state)
						   : NULL;
	if (run->survey != NULL)
		surprises_watch(run->survey, job, state);
	if ((rereads || job_is_watched(job)) && backend->rehearse == NULL)
	{
		/* Only the copy comes to see the writes, so the check finds the target as it was. */
		PushCopiedSnapshot(GetActiveSnapshot());
		run->record.counts = backend->write(job, journal, &run->outcome);
		PopActiveSnapshot();
		if (run->survey != NULL)
			survey_finish(run->survey, job, &run->outcome, state);
		if (rereads)
			rereads_check(run->survey, job,
						  run->record.counts.updated + run->record.counts.deleted);
		surprises_check(run->survey, job, &run->outcome, state);
		query_see_own_writes();
		return;
	}
	if (job_is_watched(job))
	{
		backend->rehearse(job, &run->outcome);
		surprises_check(run->survey, job, &run->outcome, state);
	}
	run->record.counts = backend->write(job, journal, &run->outcome);
}

static void
write_history(Run *run)
{
	CatalogEntry *entry = run->target.entry;
	Job *job = &run->job;
	const WriteCounts *counts = &run->record.counts;
	bool keeps_journal = entry->def->keep_undo > 0 || entry->def->option[OPTION_KEEP_PAST] != NULL;
	Journal journal;
	Jsonb *state_before;

	if (entry->links != NULL)
		run->target.backend->require_local(entry->target, "a link");
	if (!job->target_is_empty && !job->force)
	{
		refuse_renamed_columns(job->map, &entry->state);
		refuse_returned_columns(job->map, &entry->state);
	}
	refuse_misreadings(job, &entry->state);
	warn_of_missing_columns(job->map);
	if (!job->target_is_empty && !entry->state.has_rows)
	{
		adopt_copied_rows(entry, job->map->source);
		if (entry->def->strategy->has_ranges)
			job->merged_until = entry->state.merged_until;
	}

	state_before = entry->def->keep_undo > 0 ? state_to_json(&entry->state) : NULL;
	guard_hidden_rows(job, &entry->state);
	if (target_sync_columns(entry->target, entry->def, run->job.map->source, entry->state.columns,
							true))
		job->map = column_map_for_run(job->map->def, job->map->source, entry->target,
									  entry->state.columns);

	/* An index is cheaper to build afterwards, but pending trigger events and facts cannot wait. */
	if (job->target_is_empty && (target_defers_triggers(entry->target) || entry->links != NULL) &&
		!target_has_index(job->map))
		target_create_index(job->map);

	if (keeps_journal)
	{
		journal = journal_begin_run(entry->target, run->record.run_id, state_before,
									job->target_is_empty);
		entry->journal = journal.relid;
	}
	write_watched(run, keeps_journal ? &journal : NULL);
	if (run->survey != NULL)
		survey_finish(run->survey, job, &run->outcome, &entry->state);

	if (job->target_is_empty && !target_has_index(job->map))
	{
		progress_phase("building index");
		target_create_index(job->map);
	}
	if (keeps_journal)
		journal_end_run(entry->target, &journal,
						counts->inserted + counts->updated + counts->deleted);
	warn_of_rows_without_time(run);
	progress_phase("finishing");
	advance_state(run);
}

/* Has the views that scd2 made follow a run that changed the target's columns. */
static void
follow_columns(const Run *run, bool changed_form)
{
	Caller caller = become_target_owner(run->target);

	(void) routine_call("follow_target", typed_relation(run->target.entry->target),
						typed_flag(changed_form));
	restore_caller(caller);
}

/* Carries out a planned run. */
void
run_write(Run *run)
{
	Caller caller;
	Progress outer;
	const ColumnMap *map_before = run->job.map;
	int columns_before = list_length(run->target.entry->state.columns);

	if (run->record.run_id == 0)
		run->record.run_id = catalog_next_run_id();
	caller = become_target_owner(run->target);
	outer = progress_begin(run->target.entry->target);
	PG_TRY();
	{
		write_history(run);
	}
	PG_FINALLY();
	{
		progress_end(outer);
	}
	PG_END_TRY();
	restore_caller(caller);
	catalog_save(run->target.entry);

	if (run->job.map != map_before ||
		list_length(run->target.entry->state.columns) > columns_before)
		follow_columns(run, run->job.map->form.time_type != map_before->form.time_type);
}

/* Adds the run to scd2.runs, and returns its row. */
Datum
run_record(Run *run, const char *status)
{
	const ColumnMap *map = run->job.map;

	run->record.status = status;
	run->record.rows_read = run->outcome.seen.rows_read;
	if (map->def->strategy->has_ranges)
		run->record.ranges = ranges_in_utc(map->calendar, run->job.ranges);
	return catalog_record_run(run->target.entry, &run->record);
}

/* What a run did, for a NOTICE. Times are in the definition's zone. */
static char *
run_summary(const Run *run)
{
	const WriteCounts *counts = &run->record.counts;
	Caller caller = become_owner(run->job.map->def, GetUserId());
	char *subject = runs_of(&run->job)->describe(&run->job);

	restore_caller(caller);

	return psprintf("%s: %lld read, %lld inserted, %lld updated, %lld deleted", subject,
					(long long) run->outcome.seen.rows_read, (long long) counts->inserted,
					(long long) counts->updated, (long long) counts->deleted);
}

/* A whole run. Only its row and its summary, if one is asked for, stay in the caller's memory. */
Datum
run_merge(Oid relid, const Request *request, char **summary)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 run", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Run *run;
	Datum row;

	run_prepare(relid, request->force);
	run = run_begin(relid, true);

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
