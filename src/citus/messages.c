/*
 * messages.c
 *	  Jobs, outcomes and rows as text, on their way to a shard and back.
 */
#include "postgres.h"

#include "citus/shards.h"
#include "definition/names.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "run/run.h"
#include "util/json.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

const char *const task_names[] = {"write",		 "count",	 "versions", "changes",
								  "differences", "problems", NULL};

const Lister task_listers[] = {NULL,		 NULL, list_versions, list_changes, list_differences,
							   list_problems};

static const struct
{
	const char *name;
	size_t offset;
} job_flags[] = {{"prune", offsetof(Job, prune)},
				 {"full_refresh", offsetof(Job, full_refresh)},
				 {"sees_nulls", offsetof(Job, sees_nulls)},
				 {"in_key_order", offsetof(Job, in_key_order)},
				 {"whole_range", offsetof(Job, whole_range)},
				 {"skips_duplicates", offsetof(Job, skips_duplicates)},
				 {"only_counts", offsetof(Job, only_counts)}};

Jsonb *
job_to_json(const Job *job)
{
	const Layout *layout = job->layout;
	StringInfo json = json_begin();
	Job with_extent = *job;
	SourceExtent unused = {0};
	List *departed = NIL;

	json_put_object(json, "definition", definition_to_json(layout->def));
	if (layout->source == NULL)
		return json_end(json);

	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (layout->columns[i].kind == COLUMN_DEPARTED)
			departed = lappend(departed, layout->columns[i].name);
	}
	json_put_texts(json, "departed", departed);
	json_put_ranges(json, "ranges", job->ranges);
	json_put_text(json, "key_filter", job->key_filter);
	json_put_int(json, "as_of", job->as_of);
	json_put_int(json, "clock", job->clock);
	json_put_int(json, "horizon", job->horizon);
	for (size_t i = 0; i < lengthof(job_flags); i++)
		json_put_int(json, job_flags[i].name, *((const bool *) job + job_flags[i].offset));

	/* Only the guards ask for the extent, which can cost a scan, and no shard runs them. */
	with_extent.extent = &unused;
	facts_to_json(&with_extent, json);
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

/* Anyone can call a shard, so this checks all that the engine takes for granted. */
Job
job_from_json(Jsonb *json, const Definition *def, const Source *source, Oid target)
{
	const RangeSet *given = json_get_ranges(json, "ranges");
	RangeSet *ranges = ranges_empty();
	Job job = {.ranges = ranges,
			   .as_of = json_get_int(json, "as_of", INSTANT_MAX),
			   .clock = json_get_int(json, "clock", INSTANT_MAX),
			   .horizon = json_get_int(json, "horizon", INSTANT_MIN)};
	List *departed = NIL;
	ListCell *cell;

	require_valid(IS_VALID_TIMESTAMP(job.as_of), "as_of");
	require_valid(IS_VALID_TIMESTAMP(job.clock), "clock");
	for (size_t i = 0; i < lengthof(job_flags); i++)
		*((bool *) &job + job_flags[i].offset) = json_get_int(json, job_flags[i].name, 0) != 0;

	foreach(cell, json_get_texts(json, "departed"))
	{
		require_valid(!name_in(departed, lfirst(cell)), "departed");
		departed = lappend(departed, lfirst(cell));
	}
	job.layout = layout_for_run(def, source, target, departed);
	job.key_filter = key_filter_sql(job.layout, json_get_text(json, "key_filter"));

	for (const TimeRange *range = given->ranges; range < given->ranges + given->count; range++)
	{
		TimeRange widened = calendar_widen(job.layout->calendar, range->start, range->end);

		ranges_add(ranges, widened.start, widened.end);
	}
	require_valid(!reads_current_state(def) || ranges_cover(ranges, INSTANT_MIN, INSTANT_MAX),
				  "ranges");

	facts_from_json(&job, json);
	require_valid((job.dumps != NULL) == (def->strategy == STRATEGY_DUMPS), "dumps");
	for (int i = 0; job.dumps != NULL && i < job.dumps->count; i++)
	{
		const Dump *dump = &job.dumps->dumps[i];

		require_valid(IS_VALID_TIMESTAMP(dump->at) && (i == 0 || dump[-1].bucket.end <= dump->at),
					  "dumps");
	}
	return job;
}

void
outcome_to_json(const Job *job, const Outcome *outcome, WriteCounts counts, StringInfo json)
{
	json_put_int(json, "inserted", counts.inserted);
	json_put_int(json, "updated", counts.updated);
	json_put_int(json, "deleted", counts.deleted);
	json_put_int(json, "rows_read", outcome->rows_read);
	json_put_int(json, "newest", outcome->newest);
	json_put_int(json, "newest_past", outcome->newest_past);
	json_put_ints(json, "loaded", outcome->loaded, job->layout->source->nparts);
	json_put_text(json, "lost_key", outcome->lost_key);
	json_put_int(json, "lost_at", outcome->lost_at);
	json_put_int(json, "deleted_keys", outcome->deleted_keys);
	json_put_int(json, "alive_at_end", outcome->alive_at_end);
	json_put_ints(json, "dump_counts", (const int64 *) outcome->dump_counts,
				  outcome->ndump_counts * (int) (sizeof(DumpCount) / sizeof(int64)));
}

/* Shards read past the ranges as far as their own keys need, so their lists of dumps can differ. */
static void
add_dump_counts(Outcome *sum, const DumpCount *more, int nmore)
{
	DumpCount *counts = palloc((sum->ndump_counts + nmore + 1) * sizeof(DumpCount));
	int count = 0;
	int old = 0;

	for (const DumpCount *next = more; next < more + nmore; next++)
	{
		while (old < sum->ndump_counts && sum->dump_counts[old].at < next->at)
			counts[count++] = sum->dump_counts[old++];
		counts[count] = *next;
		if (old < sum->ndump_counts && sum->dump_counts[old].at == next->at)
		{
			counts[count].alive += sum->dump_counts[old].alive;
			counts[count].deleted += sum->dump_counts[old++].deleted;
		}
		count++;
	}
	while (old < sum->ndump_counts)
		counts[count++] = sum->dump_counts[old++];

	if (sum->dump_counts != NULL)
		pfree(sum->dump_counts);
	sum->dump_counts = counts;
	sum->ndump_counts = count;
}

/* Adds what outcome_to_json() wrote. */
void
outcome_add(const Job *job, Jsonb *json, Outcome *sum, WriteCounts *counts)
{
	char *lost_key = json_get_text(json, "lost_key");
	Instant lost_at = json_get_int(json, "lost_at", 0);
	int count;
	int64 *numbers = json_get_ints(json, "loaded", &count);

	counts->inserted += json_get_int(json, "inserted", 0);
	counts->updated += json_get_int(json, "updated", 0);
	counts->deleted += json_get_int(json, "deleted", 0);
	sum->rows_read += json_get_int(json, "rows_read", 0);
	sum->deleted_keys += json_get_int(json, "deleted_keys", 0);
	sum->alive_at_end += json_get_int(json, "alive_at_end", 0);
	sum->newest = Max(sum->newest, json_get_int(json, "newest", INSTANT_MIN));
	sum->newest_past = Max(sum->newest_past, json_get_int(json, "newest_past", INSTANT_MIN));
	for (int part = 0; part < Min(count, job->layout->source->nparts); part++)
		sum->loaded[part] = Max(sum->loaded[part], numbers[part]);

	if (lost_key != NULL && (sum->lost_key == NULL || lost_at < sum->lost_at))
	{
		sum->lost_key = lost_key;
		sum->lost_at = lost_at;
	}
	numbers = json_get_ints(json, "dump_counts", &count);
	add_dump_counts(sum, (DumpCount *) numbers, count / (int) (sizeof(DumpCount) / sizeof(int64)));
	pfree(numbers);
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
