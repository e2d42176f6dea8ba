/*
 * member.c
 *	  A job on its way to a worker, and what each member does with it.
 *
 * The server gives a worker the leader's role, settings, snapshot and locks. From those and the
 * definition it makes the same map of columns as the leader's.
 */
#include "postgres.h"

#include "backend/parallel/team.h"
#include "base/json.h"
#include "job/job_json.h"
#include "strategy/strategy.h"
#include "utils/wait_event.h"

/* What a worker checks its own map against: rows are exchanged as bytes. */
static char *
describe_columns(const ColumnMap *map)
{
	StringInfo text = makeStringInfo();

	for (const Column *column = map->columns; column < map->columns + map->ncolumns; column++)
		appendStringInfo(text, "%u/%d/%d/%d ", column->type.type, column->attnum, column->kind,
						 column->tracked);
	return text->data;
}

/* All that a worker needs to know of a job, as the text of a List. */
StringInfo
job_pack(const Job *job, const Scans *scans)
{
	const ColumnMap *map = job->map;
	StringInfo json = json_begin();
	StringInfo packed = makeStringInfo();

	map_to_json(map, json);
	json_put_int(json, "source_is_labelled", map->def->source_is_labelled);
	json_put_int(json, "target", map->target);
	json_put_text(json, "columns", describe_columns(map));
	job_to_json(job, json);

	appendStringInfoString(packed, nodeToString(list_make3(makeString(json_text(json_end(json))),
														   scans->sql, scans->plans)));
	appendStringInfoChar(packed, '\0');
	return packed;
}

static ColumnMap *
make_map(Jsonb *json)
{
	Definition *def = definition_from_json(json_get_object(json, "definition"));
	Oid target = (Oid) json_get_int(json, "target", InvalidOid);

	if (!OidIsValid(target))
	{
		/* As in scd2.chain, which has no bookkeeping columns. */
		memset(def->meta, 0, sizeof(def->meta));
		return column_map_for_source(def, source_open(def));
	}
	def->source_is_labelled = json_get_int(json, "source_is_labelled", 0) != 0;
	return column_map_for_run(def, source_open(def), target, json_get_texts(json, "departed"));
}

static Job
job_unpack(const char *packed, Scans *scans)
{
	List *parts = stringToNode(packed);
	Jsonb *json = json_parse(strVal(linitial(parts)));
	Job job = job_from_json(json, make_map(json));

	if (strcmp(json_get_text(json, "columns"), describe_columns(job.map)) != 0)
		elog(ERROR, "a parallel worker sees other columns than its leader");
	scans->sql = lsecond(parts);
	scans->plans = lthird(parts);
	return job;
}

/* Makes the first pass for the keys of one place, and leaves the result in that place's file or
 * queue. The leader's chains go straight into "merge", unless that is NULL. */
void
member_run(const Job *job, Scans *scans, int place, dsm_segment *segment, shm_toc *toc,
		   SharedFileSet *files, ChainMerge *merge)
{
	Brief *brief = shm_toc_lookup(toc, TOC_BRIEF, false);
	Member member = {.share = {.board = shm_toc_lookup(toc, TOC_BOARD, true),
							   .read_source = scans_read_source,
							   .scan_target = scans_begin_target,
							   .route = exchange_route,
							   .meet = exchange_meet,
							   .defer = chain_file_put_key},
					 .job = job,
					 .place = place,
					 .toc = toc,
					 .scans = scans,
					 .queue = IsParallelWorker() ? chain_queue_attach(segment, toc) : NULL};
	ChainSink sink = {chain_file_put_chain, &member, brief->in_key_order};
	Outcome outcome;

	if (member.queue == NULL)
		member.output = chain_file_create(files, place);
	if (merge != NULL)
		sink = (ChainSink){chain_merge_put, merge, brief->in_key_order};
	while ((member.share.members = (int) pg_atomic_read_u32(&brief->members)) == 0)
		ConditionVariableSleep(&brief->launched, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();

	initStringInfo(&member.item);
	initStringInfo(&member.repacked);
	exchange_attach(&member, segment, brief->places);
	engine_run_share(job, &member.share, brief->has_sink ? &sink : NULL, &outcome);
	chain_file_close(&member, &outcome);
}

/* Where a worker starts. */
void
SCD2_WORKER_MAIN(dsm_segment *segment, shm_toc *toc)
{
	Brief *brief = shm_toc_lookup(toc, TOC_BRIEF, false);
	dsm_segment *files = dsm_attach(brief->files);
	Scans scans = {0};
	Job job;

	if (files == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not map dynamic shared memory segment"));
	SharedFileSetAttach(dsm_segment_address(files), files);
	job = job_unpack(shm_toc_lookup(toc, TOC_JOB, false), &scans);
	scans_attach(&scans, segment, toc);
	member_run(&job, &scans, brief->first_worker + ParallelWorkerNumber, segment, toc,
			   dsm_segment_address(files), NULL);
	scans_end(&scans);
	dsm_detach(files);
}
