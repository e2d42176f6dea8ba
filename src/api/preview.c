/*
 * preview.c
 *	  scd2.snapshot_range and scd2.diff, which show what a run would do.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "api/arguments.h"
#include "funcapi.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_snapshot_range);
PG_FUNCTION_INFO_V1(scd2_diff);

typedef struct Preview
{
	ReturnSetInfo *result;
	Former *former;
	TimeRange range;
} Preview;

static void
list_chains(const Job *job, ReturnSetInfo *result, ChainCallback callback)
{
	Preview preview = {result, former_create(job->layout), ranges_hull(job->ranges)};
	Outcome ignored;

	engine_run(job, callback, &preview, &ignored);
	former_destroy(preview.former);
}

static void
show(FunctionCallInfo fcinfo, Run *run, Lister lister)
{
	Session session = target_session(run->target);

	InitMaterializedSRF(fcinfo, 0);
	run_preview(run, lister, (ReturnSetInfo *) fcinfo->resultinfo);
	session_leave(session);
	run_end();
}

static void
show_version(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	Preview *preview = arg;
	Former *former = preview->former;
	TupleDesc desc = former->layout->desc;

	if (version->until < preview->range.start || version->from >= preview->range.end)
		return;
	form_version(former, version);
	tuplestore_puttuple(
		preview->result->setResult,
		toast_flatten_tuple(heap_form_tuple(desc, former->values, former->nulls), desc));
}

static void
show_versions(void *arg, const Chain *chain)
{
	if (chain->has_source_rows)
		chain_versions(chain, show_version, arg);
}

void
list_versions(const Job *job, ReturnSetInfo *result)
{
	list_chains(job, result, show_versions);
}

Datum
scd2_snapshot_range(PG_FUNCTION_ARGS)
{
	Request request = request_arguments(fcinfo, 4);
	Run *run = run_begin(row_type_argument(fcinfo), false);
	TimeRange all = {run->begin, INSTANT_MAX};

	refuse_replay(run->job.layout->def, "snapshot_range");
	/* A catch-up's range moves with each merge, and this result must not. */
	if (request.range_start == NULL && request.range_end == NULL)
		request.range = &all;
	run_plan(run, &request);
	run->job.whole_range = true;
	show(fcinfo, run, list_versions);
	return (Datum) 0;
}

static void
show_change(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	Preview *preview = arg;
	Former *former = preview->former;
	const char *action = kind == CHANGE_INSERT	 ? "insert"
						 : kind == CHANGE_DELETE ? "delete"
												 : "update";
	Datum values[] = {CStringGetTextDatum(action), 0, 0};
	bool nulls[] = {false, version == NULL, stored == NULL};

	if (version != NULL)
	{
		form_version(former, version);
		values[1] = row_datum(former->layout->desc, former->values, former->nulls);
	}
	if (stored != NULL)
	{
		form_stored(former, stored);
		values[2] = row_datum(former->layout->desc, former->values, former->nulls);
	}
	tuplestore_putvalues(preview->result->setResult, preview->result->setDesc, values, nulls);
}

static void
show_changes(void *arg, const Chain *chain)
{
	chain_changes(chain, show_change, arg);
}

void
list_changes(const Job *job, ReturnSetInfo *result)
{
	list_chains(job, result, show_changes);
}

Datum
scd2_diff(PG_FUNCTION_ARGS)
{
	Request request = request_arguments(fcinfo, 5);
	Run *run = run_begin(row_type_argument(fcinfo), false);

	run_plan(run, &request);
	show(fcinfo, run, list_changes);
	return (Datum) 0;
}
