/*
 * preview.c
 *	  scd2.snapshot_range, scd2.diff and scd2.verify, which compute as a run does and write nothing.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "commands/run.h"
#include "ddl/target_table.h"
#include "listing/listing.h"

/* Plans a run that has begun, lists what it would do, and ends it. */
static void
list_run(Run *run, const Request *request, Purpose purpose, ReturnSetInfo *result)
{
	const CatalogEntry *entry = run->target.entry;
	Caller caller;

	run->job.purpose = purpose;
	run_plan(run, request);
	caller = become_target_owner(run->target);
	target_sync_columns(entry->target, entry->def, run->job.map->source, entry->state.columns,
						false);
	run->target.backend->list(&run->job, result);
	restore_caller(caller);
	run_end();
}

/* Adds the rows of scd2.snapshot_range to a result. */
void
preview_versions(Oid relid, Request request, ReturnSetInfo *result)
{
	Run *run = run_begin(relid, false);
	TimeRange all = {run->job.begin, INSTANT_MAX};

	refuse_replay(run->job.map->def, "snapshot_range");

	/* A catch-up's range moves with each merge, and this result must not. */
	if (request.range_start == NULL && request.range_end == NULL)
		request.range = &all;
	list_run(run, &request, PURPOSE_VERSIONS, result);
}

/* Adds the rows of scd2.diff to a result. */
void
preview_changes(Oid relid, const Request *request, ReturnSetInfo *result)
{
	list_run(run_begin(relid, false), request, PURPOSE_CHANGES, result);
}

/* Adds the rows of scd2.verify to a result. Differences are what a full refresh would write. */
void
verify_target(Oid relid, bool against_source, ReturnSetInfo *result)
{
	Target target = target_open(relid, false);
	Job job = {.purpose = PURPOSE_PROBLEMS};
	Caller caller;

	if (against_source && target.entry->def->strategy->has_as_of)
		refuse_replay(target.entry->def, "against_source");
	caller = become_target_owner(target);
	job.map = column_map_for_target(target.entry->def, relid, NIL);
	target.backend->list(&job, result);
	list_duplicate_ids(job.map, result);
	if (target.entry->links != NULL)
		list_wrong_links(relid, result);
	restore_caller(caller);

	if (against_source)
		list_run(run_begin(relid, false), &(Request){.full_refresh = true}, PURPOSE_DIFFERENCES,
				 result);
}
