/*
 * messages.c
 *	  Jobs and rows as text, on their way to a shard and back.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "backend/citus/projection.h"
#include "backend/citus/shards.h"
#include "base/json.h"
#include "base/names.h"
#include "base/ranges.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "strategy/strategy.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

const char *const purpose_names[] = {"write",		"count",	"versions", "changes",
									 "differences", "problems", NULL};

/*
 * Returns the table of each part of a source. For a view or a query, it writes the text on either
 * side of that table's name, since a worker could not tell where its shard belongs.
 */
static List *
parts_to_json(const Source *source, StringInfo json)
{
	List *tables = NIL;
	List *texts = NIL;

	for (const SourcePart *part = source->parts; part < source->parts + source->nparts; part++)
	{
		Projection *projection = projection_of(part);
		char *before = "";
		char *after = "";

		if (projection == NULL)
			elog(ERROR, "source %s has changed during the call", part->label);
		tables = lappend_oid(tables, projection->table);
		if (projection->table != part->relid)
			projection_text(projection, &before, &after);
		texts = lappend(lappend(texts, before), after);
	}
	json_put_texts(json, "around_shards", texts);
	return tables;
}

/* All that a shard needs for a job, the definition included. "tables" gets those that it reads. */
Jsonb *
job_for_shards(const Job *job, List **tables)
{
	StringInfo json = json_begin();
	Job with_facts = *job;

	map_to_json(job->map, json);
	*tables = NIL;
	if (job->map->source != NULL)
	{
		*tables = parts_to_json(job->map->source, json);
		job_gather_facts(&with_facts);
		job_to_json(&with_facts, json);
	}
	return json_end(json);
}

static void
require_valid(bool is_valid, const char *member)
{
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the job for a shard has no valid \"%s\"", member),
				errhint("All servers must have the same version of scd2."));
}

/* Opens a source in which each of "shards" stands for the table of one part. */
Source *
source_on_shard(Jsonb *json, const Definition *def, List *shards)
{
	const char *listed = def->option[OPTION_SOURCE];
	List *texts = json_get_texts(json, "around_shards");
	List *selects = NIL;

	if (list_length(shards) != (listed ? list_length(list_parse("source", listed)) : 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the shards do not match the definition's sources"),
				errhint("Give one shard for each relation in source."));
	require_valid(list_length(texts) == 2 * list_length(shards), "around_shards");
	for (int part = 0; part < list_length(shards); part++)
	{
		const char *before = list_nth(texts, 2 * part);
		const char *after = list_nth(texts, 2 * part + 1);
		const char *shard = relation_sql(list_nth_oid(shards, part));

		selects = lappend(selects, before[0] ? psprintf("%s%s%s", before, shard, after) : NULL);
	}
	return source_open_instead(def, shards, selects);
}

/* Anyone can call a shard, so this checks all that the engine takes for granted. */
Job
job_on_shard(Jsonb *json, const Definition *def, const Source *source, Oid target)
{
	const RangeSet *given;
	RangeSet *ranges = ranges_empty();
	List *departed = NIL;
	ListCell *cell;
	Job job;

	foreach(cell, json_get_texts(json, "departed"))
	{
		require_valid(!name_in(departed, lfirst(cell)), "departed");
		departed = lappend(departed, lfirst(cell));
	}
	job = job_from_json(json, column_map_for_run(def, source, target, departed));

	require_valid(IS_VALID_TIMESTAMP(job.as_of), "as_of");
	require_valid(IS_VALID_TIMESTAMP(job.clock), "clock");
	require_valid(job.expired_before == INSTANT_MIN || IS_VALID_TIMESTAMP(job.expired_before),
				  "expired_before");
	job.key_filter = key_filter_sql(job.map, job.key_filter);

	given = job.ranges;
	job.ranges = ranges;
	for (const TimeRange *range = given->ranges; range < given->ranges + given->count; range++)
	{
		TimeRange widened = calendar_widen(job.map->calendar, range->start, range->end);

		ranges_add(ranges, widened.start, widened.end);
	}
	require_valid(def->strategy->has_ranges || ranges_cover(ranges, INSTANT_MIN, INSTANT_MAX),
				  "ranges");

	require_valid((job.dumps != NULL) == (strategy_of(def)->gather_facts != NULL), "dumps");
	return job;
}

/* The text of a row leaves out dropped columns, in which a shard may differ from its shell. */
void
rows_to_text(ReturnSetInfo *result, StringInfo text)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(BlessTupleDesc(result->setDesc), &TTSOpsMinimalTuple);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	FmgrInfo output;

	fmgr_info(F_RECORD_OUT, &output);
	while (tuplestore_gettupleslot(result->setResult, true, false, slot))
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		char *row = OutputFunctionCall(&output, ExecFetchSlotHeapTupleDatum(slot));

		CHECK_FOR_INTERRUPTS();
		appendStringInfo(text, "%zu:%s", strlen(row), row);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	ExecDropSingleTupleTableSlot(slot);
}

/* Adds what rows_to_text() wrote to a result. */
void
rows_from_text(const char *text, ReturnSetInfo *result)
{
	TupleDesc desc = BlessTupleDesc(result->setDesc);
	const char *end = text + strlen(text);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	FmgrInfo input;

	fmgr_info(F_RECORD_IN, &input);
	while (text < end)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		char *colon;
		size_t length = strtoul(text, &colon, 10);
		HeapTupleData tuple = {0};

		CHECK_FOR_INTERRUPTS();
		if (*colon != ':' || length >= (size_t) (end - colon))
			elog(ERROR, "malformed row in the reply of a shard");
		tuple.t_data = DatumGetHeapTupleHeader(
			InputFunctionCall(&input, pnstrdup(colon + 1, length), desc->tdtypeid, desc->tdtypmod));
		tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
		tuplestore_puttuple(result->setResult, &tuple);
		text = colon + 1 + length;
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}
