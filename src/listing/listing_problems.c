/*
 * listing_problems.c
 *	  The sinks behind scd2.verify.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "engine/inspect.h"
#include "funcapi.h"
#include "listing/listing.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/tuplestore.h"

typedef struct Verification
{
	ReturnSetInfo *result;
	const ColumnMap *map;
	TupleDesc key_desc;
} Verification;

static Verification
begin_verification(ReturnSetInfo *result, const ColumnMap *map)
{
	TupleDesc desc = CreateTemplateTupleDesc(map->nkeys);

	for (int i = 0; i < map->nkeys; i++)
		TupleDescInitEntry(desc, i + 1, map->columns[i].name, map->columns[i].type.type, -1, 0);
	return (Verification){result, map, BlessTupleDesc(desc)};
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
		TimestampTzGetDatum(calendar_to_utc(verification->map->calendar, problem->at)),
		CStringGetTextDatum(problem->detail)};
	bool nulls[] = {false, false, !problem->has_time, false};

	tuplestore_putvalues(verification->result->setResult, verification->result->setDesc, values,
						 nulls);
}

static char *
describe_difference(const ColumnMap *map, const Version *version)
{
	Oid type = map->calendar->type;
	Row *stored = row_unpack(map, version->stored);

	if (version->from != stored->packed->at)
		return psprintf("By the source it begins at %s.", instant_text(type, version->from));
	if (version->start != packed_start(stored->packed))
		return psprintf("By the source it begins at %s.", instant_text(type, version->start));
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].kind == COLUMN_SOURCE &&
			!row_same_bytes(map, row_unpack(map, version->row), stored, i))
			return psprintf("The source has another value in column \"%s\".", map->columns[i].name);
	}
	if (version->is_marker != (stored->packed->kind == ROW_MARKER))
		return "The source differs on whether it is a deletion.";
	if (version->until == stored->packed->until)
		return is_renumbered(map, version)
				   ? psprintf("By the source its number is %lld.", (long long) version->number)
				   : "The source has no value in a column that has left it.";
	if (version->until == INSTANT_MAX)
		return "By the source it is open.";
	return psprintf("By the source it ends at %s.", instant_text(type, version->until));
}

static void
show_change(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	const ColumnMap *map = ((Verification *) arg)->map;
	Row *row = row_unpack(map, stored ? stored : version->row);
	Problem problem = {"different", row->values, row->nulls, true,
					   stored ? packed_start(stored->packed) : version->start};

	/* A wrong flag has been listed without the source. */
	if (stored != NULL && (kind == CHANGE_SHRINK || kind == CHANGE_GROW) &&
		version->until == stored->packed->until)
		return;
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
		problem.detail = describe_difference(map, version);
	show_problem(arg, &problem);
}

static void
show_changes(void *arg, const Chain *chain)
{
	chain_changes(chain, show_change, arg);
}

/* Lists what a job would write, as problems. */
void
list_differences(const Job *job, ReturnSetInfo *result)
{
	Verification verification = begin_verification(result, job->map);
	Outcome ignored;

	engine_run(job, &(ChainSink){show_changes, &verification, true}, &ignored);
}

/* Lists what is wrong within the chains of single keys. */
void
list_problems(const ColumnMap *map, ReturnSetInfo *result)
{
	Verification verification = begin_verification(result, map);

	inspect_chains(map, show_problem, &verification);
}

/* Lists duplicate ids, which can span keys, and so need the whole target. */
void
list_duplicate_ids(const ColumnMap *map, ReturnSetInfo *result)
{
	Verification verification = begin_verification(result, map);

	inspect_ids(map, show_problem, &verification);
}
