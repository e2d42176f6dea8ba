/*
 * worker.c
 *	  scd2_engine.run_on_shard: the engine on one shard of a target and of each source.
 *
 * A worker has no catalog, so the caller brings the definition. That grants nothing: only the
 * shard's owner may write, and the definition's SQL runs as it would in any other call.
 */
#include "postgres.h"

#include "backend/citus/shards.h"
#include "backend/local.h"
#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/release.h"
#include "base/subtransaction.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "definition/rights.h"
#include "engine/watch.h"
#include "listing/listing.h"
#include "miscadmin.h"
#include "read/target_lock.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "strategy/strategy.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(scd2_run_on_shard);

/* The advisory lock functions use only the classes 1 and 2, and Citus those up to about 20. */
#define SHARD_LOCK_CLASS 0x5cd3

/* Further ones reach only the worker's log. */
#define MAX_WARNINGS 100

typedef struct ShardCall
{
	Purpose purpose;
	Oid target;
	List *sources;
	Jsonb *job;

	MemoryContext context;
	StringInfo reply;
	List *warnings; /* a message and a detail for each */
} ShardCall;

/* The columns of the function on whose behalf a task lists rows. */
static TupleDesc
listing_desc(Purpose purpose, const ColumnMap *map)
{
	Oid row_type = get_rel_type_id(map->target);
	List *types = purpose == PURPOSE_CHANGES
					  ? list_make3_oid(TEXTOID, row_type, row_type)
					  : list_make4_oid(TEXTOID, JSONBOID, TIMESTAMPTZOID, TEXTOID);
	TupleDesc desc = CreateTemplateTupleDesc(list_length(types));

	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, i + 1, NULL, list_nth_oid(types, i), -1, 0);
	return purpose == PURPOSE_VERSIONS ? map->desc : desc;
}

static void
list_rows(const Job *job, StringInfo reply)
{
	ReturnSetInfo result = {.setDesc = listing_desc(job->purpose, job->map),
							.setResult = tuplestore_begin_heap(false, false, work_mem)};

	listing_fill(job, &result);
	appendStringInfoString(reply, "{}\n");
	rows_to_text(&result, reply);
	tuplestore_end(result.setResult);
}

/* Citus passes on no warnings. Every report calls the context callbacks, so one can keep them. */
static void
keep_warning(void *arg)
{
	ShardCall *call = arg;
	MemoryContext previous;
	ErrorData *report;

	if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_WARNING ||
		list_length(call->warnings) >= MAX_WARNINGS * 2)
		return;
	previous = MemoryContextSwitchTo(call->context);
	report = CopyErrorData();
	call->warnings = lappend(call->warnings, report->message);
	call->warnings = lappend(call->warnings, report->detail ? report->detail : "");
	MemoryContextSwitchTo(previous);
}

static void
run_engine(ShardCall *call, const Job *job, StringInfo reply)
{
	ErrorContextCallback callback = {error_context_stack, keep_warning, call};
	StringInfo json = json_begin();
	WriteCounts counts = {0};
	Outcome outcome;

	if (call->purpose == PURPOSE_WRITE)
	{
		setting_override("citus.enable_manual_changes_to_shards", "on");
		error_context_stack = &callback;

		/* The guards are for the whole source, and the coordinator has checked them. */
		counts = write_chains(job, NULL, &outcome, NULL);
		error_context_stack = callback.previous;
		drift_check_write(job, &outcome, json_get_object(call->job, "tallies"));
	}
	else
	{
		engine_run_watched(job, NULL, &outcome);
		json_put_object(json, "tally", drift_tally(job, &outcome));
	}

	outcome_to_json(job, &outcome, json);
	json_put_int(json, "inserted", counts.inserted);
	json_put_int(json, "updated", counts.updated);
	json_put_int(json, "deleted", counts.deleted);
	json_put_texts(json, "warnings", call->warnings);
	appendStringInfo(reply, "%s\n", json_text(json_end(json)));
}

static bool
do_task(void *arg)
{
	ShardCall *call = arg;
	StringInfo reply = call->reply;
	Definition *def = definition_from_json(json_get_object(call->job, "definition"));
	Caller caller = become_owner(def, relation_owner(call->target));
	Source *source;
	Job job = {0};

	require_reader(call->target);
	source =
		call->purpose == PURPOSE_PROBLEMS ? NULL : source_on_shard(call->job, def, call->sources);
	query_push_snapshot();
	if (source == NULL)
		job.map = column_map_for_target(def, call->target, NIL);
	else
	{
		job = job_on_shard(call->job, def, source, call->target);
		job.target_is_empty = target_is_empty(job.map);
	}

	job.purpose = call->purpose;
	if (job.purpose == PURPOSE_WRITE || job.purpose == PURPOSE_COUNT)
		run_engine(call, &job, reply);
	else
		list_rows(&job, reply);
	PopActiveSnapshot();
	restore_caller(caller);
	return true;
}

/* Citus passes on only an error's message, so the whole error goes back as a value. */
static void
try_task(ShardCall *call)
{
	ErrorData *error = try_in_subtransaction(do_task, call);
	StringInfo json;

	if (error == NULL)
		return;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);

	json = json_begin();
	json_put_int(json, "error", error->sqlerrcode);
	json_put_text(json, "message", error->message);
	json_put_text(json, "detail", error->detail);
	json_put_text(json, "hint", error->hint);
	resetStringInfo(call->reply);
	appendStringInfo(call->reply, "%s\n", json_text(json_end(json)));
}

static void
lock_shard(Oid relid, bool for_writing)
{
	LOCKTAG tag;

	/* Runs take turns on the coordinator, but a shard can outlast the run that started it. */
	if (for_writing)
	{
		require_may_change(relid);
		SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, relid, 0, SHARD_LOCK_CLASS);
		(void) LockAcquire(&tag, ExclusiveLock, false, false);
	}
	target_lock(relid, for_writing ? RowExclusiveLock : AccessShareLock, for_writing);
}

/* Any other table would be written without its turn, its guards and its journal. */
static void
require_shard(Oid relid)
{
	Datum is_shard;

	if (!OidIsValid(get_extension_oid("citus", true)) ||
		!query_value(psprintf("SELECT pg_catalog.relation_is_a_known_shard('%u')", relid),
					 &is_shard) ||
		!DatumGetBool(is_shard))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a shard of a distributed table", get_rel_name(relid)),
				errhint("Call scd2.merge on the coordinator."));
}

Datum
scd2_run_on_shard(PG_FUNCTION_ARGS)
{
	ShardCall call = {.purpose = (Purpose) choice_parse(
						  "task", text_to_cstring(PG_GETARG_TEXT_PP(0)), purpose_names),
					  .target = PG_GETARG_OID(1),
					  .job = PG_GETARG_JSONB_P(3),
					  .context = CurrentMemoryContext,
					  .reply = makeStringInfo()};
	Datum *sources;
	int count;

	require_matching_sql(fcinfo);
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT,
					  &sources, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		call.sources = lappend_oid(call.sources, DatumGetObjectId(sources[i]));
		LockRelationOid(llast_oid(call.sources), AccessShareLock);
		(void) relation_owner(llast_oid(call.sources));
	}

	lock_shard(call.target, call.purpose == PURPOSE_WRITE);
	require_shard(call.target);
	try_task(&call);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(call.reply->data, call.reply->len));
}
