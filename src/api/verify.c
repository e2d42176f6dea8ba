/*
 * verify.c
 *	  scd2.verify.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "citus/citus.h"
#include "engine/inspect.h"
#include "funcapi.h"
#include "util/json.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_verify);

typedef struct Verification
{
	ReturnSetInfo *result;
	const Layout *layout;
	TupleDesc key_desc;
} Verification;

static Verification
begin_verification(ReturnSetInfo *result, const Layout *layout)
{
	TupleDesc desc = CreateTemplateTupleDesc(layout->nkeys);

	for (int i = 0; i < layout->nkeys; i++)
		TupleDescInitEntry(desc, i + 1, layout->columns[i].name, layout->columns[i].type.type, -1,
						   0);
	return (Verification){result, layout, BlessTupleDesc(desc)};
}

static void
show_problem(void *arg, const Problem *problem)
{
	const Verification *verification = arg;
	Datum key =
		DirectFunctionCall1(row_to_json, row_datum(verification->key_desc, (Datum *) problem->key,
												   (bool *) problem->key_nulls));
	Datum values[] = {
		CStringGetTextDatum(problem->kind), JsonbPGetDatum(json_parse(TextDatumGetCString(key))),
		TimestampTzGetDatum(calendar_to_utc(verification->layout->calendar, problem->at)),
		CStringGetTextDatum(problem->detail)};
	bool nulls[] = {false, false, !problem->has_time, false};

	tuplestore_putvalues(verification->result->setResult, verification->result->setDesc, values,
						 nulls);
}

static char *
describe_difference(const Layout *layout, const Version *version)
{
	Oid type = layout->calendar->type;
	Row *stored = row_unpack(layout, version->stored);

	if (version->from != stored->item->at)
		return psprintf("By the source it begins at %s.", instant_text(type, version->from));
	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (layout->columns[i].kind == COLUMN_SOURCE &&
			!row_same_bytes(layout, row_unpack(layout, version->row), stored, i))
			return psprintf("The source has another value in column \"%s\".",
							layout->columns[i].name);
	}
	if (version->until == stored->item->until)
		return "The source differs on whether it is a deletion.";
	if (version->until == INSTANT_MAX)
		return "By the source it is open.";
	return psprintf("By the source it ends at %s.", instant_text(type, version->until));
}

static void
show_change(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	const Layout *layout = ((Verification *) arg)->layout;
	Row *row = row_unpack(layout, stored ? stored : version->row);
	Problem problem = {"different", row->values, row->nulls, true,
					   stored ? stored->item->at : version->from};

	if (kind == CHANGE_INSERT)
	{
		problem.kind = "missing";
		problem.detail = "The source has this version, and the target does not.";
	}
	else if (kind == CHANGE_DELETE)
	{
		problem.kind = "extra";
		problem.detail = "The target has this version, and the source does not.";
	}
	else
		problem.detail = describe_difference(layout, version);
	show_problem(arg, &problem);
}

static void
show_changes(void *arg, const Chain *chain)
{
	chain_changes(chain, show_change, arg);
}

void
list_differences(const Job *job, ReturnSetInfo *result)
{
	Verification verification = begin_verification(result, job->layout);
	Outcome ignored;

	engine_run(job, show_changes, &verification, &ignored);
}

/* Needs only the job's layout. It leaves out duplicate ids, which can span keys. */
void
list_problems(const Job *job, ReturnSetInfo *result)
{
	Verification verification = begin_verification(result, job->layout);

	inspect_chains(job->layout, show_problem, &verification);
}

/* The differences are what a full refresh would write. */
static void
compare_with_source(ReturnSetInfo *result, Oid relid)
{
	Request request = {.full_refresh = true};
	Run *run = run_begin(relid, false);
	Session session;

	run_plan(run, &request);
	run->job.skips_duplicates = true;
	session = target_session(run->target);
	run_preview(run, list_differences, result);
	session_leave(session);
	run_end();
}

Datum
scd2_verify(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), false);
	const Entry *entry = target.entry;
	bool against_source = flag_argument(fcinfo, 1);
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Verification verification;
	Session session;

	if (against_source)
		refuse_replay(entry->def, "against_source");
	InitMaterializedSRF(fcinfo, 0);

	session = target_session(target);
	verification = begin_verification(result, layout_for_target(entry->def, entry->target, NIL));
	citus_list(list_problems, &(Job){verification.layout}, result);
	inspect_ids(verification.layout, show_problem, &verification);
	session_leave(session);

	if (against_source)
		compare_with_source(result, entry->target);
	return (Datum) 0;
}
