/*
 * chain_function.c
 *	  scd2.chain: the engine with no target, and so with nothing stored.
 */
#include "postgres.h"

#include "access/relation.h"
#include "api/arguments.h"
#include "backend/backend.h"
#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "base/snapshot.h"
#include "catalog/pg_inherits.h"
#include "engine/engine.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/plancat.h"
#include "strategy/strategy.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(scd2_chain);
PG_FUNCTION_INFO_V1(scd2_chain_support);

#define GRAIN_ARGUMENT 3
#define START_ARGUMENT 4
#define END_ARGUMENT 5

/* Guesses of the share of rows that a grain, and each bound, leaves. */
#define GRAIN_SELECTIVITY 0.5
#define BOUND_SELECTIVITY (1.0 / 3)

/* By argument; NOPTIONS for those that are no option. */
static const Option argument_options[] = {
	NOPTIONS,			OPTION_KEY,			 OPTION_UPDATED_AT,	   OPTION_GRAIN,  NOPTIONS,
	NOPTIONS,			OPTION_TIME_ZONE,	 OPTION_ORDER_BY,	   OPTION_ON_TIE, OPTION_CHECK_COLS,
	OPTION_IGNORE_COLS, OPTION_DELETED_WHEN, OPTION_TRUNCATED_WHEN};

typedef struct ChainOutput
{
	const ColumnMap *map;
	ReturnSetInfo *result;
	Datum *values;
	bool *nulls;
} ChainOutput;

static void
show_version(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	ChainOutput *output = arg;
	const ColumnMap *map = output->map;
	const Row *row = row_unpack(map, version->row);
	Datum values[] = {0, TimestampTzGetDatum(version->from), TimestampTzGetDatum(version->until)};
	bool nulls[] = {false, false, version->until == INSTANT_MAX};

	for (int i = 0; i < map->ncolumns; i++)
	{
		AttrNumber attnum = map->columns[i].attnum;

		if (attnum == InvalidAttrNumber)
			continue;
		output->values[attnum - 1] = row->values[i];
		output->nulls[attnum - 1] = row->nulls[i];
	}
	values[0] = row_datum(map->desc, output->values, output->nulls);
	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
}

static void
show_chain(void *arg, const Chain *chain)
{
	chain_versions(chain, show_version, arg);
}

/* The options are checked and completed as scd2.define would. */
static Definition *
definition_of_arguments(FunctionCallInfo fcinfo, Oid source)
{
	StringInfo given = json_begin();
	Definition *def;

	json_put_text(given, option_names[OPTION_SOURCE], relation_sql(source));
	for (int i = 0; i < (int) lengthof(argument_options); i++)
	{
		if (argument_options[i] != NOPTIONS && !PG_ARGISNULL(i))
			json_put_text(given, option_names[argument_options[i]], text_argument(fcinfo, i));
	}
	def = definition_from_json(
		DatumGetJsonbP(routine_call("chain_options", typed_json(json_end(given))).value));
	def->is_stored = false;
	return def;
}

Datum
scd2_chain(PG_FUNCTION_ARGS)
{
	ChainOutput output = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	Job job = {.purpose = PURPOSE_VERSIONS,
			   .begin = INSTANT_MIN,
			   .expired_before = INSTANT_MIN,
			   .merged_until = INSTANT_MIN,
			   .clock = GetCurrentTimestamp(),
			   .target_is_empty = true};
	Oid relid = row_type_argument(fcinfo);
	Definition *def = definition_of_arguments(fcinfo, relid);
	Outcome outcome;
	Caller caller;
	TimeRange range;

	/* The times are not among the row's columns, so any of their names is free. */
	memset(def->meta, 0, sizeof(def->meta));

	/* The caller wrote the SQL just now, and may mean temporary objects too. */
	save_settings(def);
	def->option[OPTION_SEARCH_PATH] = NULL;

	InitMaterializedSRF(fcinfo, 0);
	caller = become_owner(def, GetUserId());
	job.map = output.map = column_map_for_source(def, source_open(def));
	require_visible_rows(job.map->source->relations, false);
	range = plan_bounds(job.map->calendar, text_argument(fcinfo, START_ARGUMENT),
						text_argument(fcinfo, END_ARGUMENT));
	job.ranges = ranges_of(range.start, range.end);

	output.values = palloc0(job.map->desc->natts * sizeof(Datum));
	output.nulls = palloc(job.map->desc->natts * sizeof(bool));
	memset(output.nulls, true, job.map->desc->natts);
	backend_run_without_target(&job, &(ChainSink){show_chain, &output, true}, &outcome);
	restore_caller(caller);
	return (Datum) 0;
}

static bool
is_given(const FuncExpr *call, int position)
{
	Node *argument = list_nth(call->args, position);

	return !IsA(argument, Const) || !((Const *) argument)->constisnull;
}

/* Estimates from the size of the source. A view has none, and keeps the function's default. */
Datum
scd2_chain_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	const FuncExpr *call;
	Oid relid;
	ListCell *cell;

	if (!IsA(request, SupportRequestRows) || request->node == NULL || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);
	call = (const FuncExpr *) request->node;
	relid = get_typ_typrelid(exprType(linitial(call->args)));
	if (!OidIsValid(relid) || list_length(call->args) != lengthof(argument_options))
		PG_RETURN_POINTER(NULL);

	request->rows = 0;
	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation relation = relation_open(lfirst_oid(cell), AccessShareLock);
		BlockNumber pages;
		double rows = 0;
		double all_visible;

		if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			estimate_rel_size(relation, NULL, &pages, &rows, &all_visible);
		request->rows += Max(rows, 0);
		relation_close(relation, NoLock);
	}
	if (request->rows == 0)
		PG_RETURN_POINTER(NULL);

	request->rows *= is_given(call, GRAIN_ARGUMENT) ? GRAIN_SELECTIVITY : 1;
	request->rows *= is_given(call, START_ARGUMENT) ? BOUND_SELECTIVITY : 1;
	request->rows *= is_given(call, END_ARGUMENT) ? BOUND_SELECTIVITY : 1;
	PG_RETURN_POINTER(request);
}
