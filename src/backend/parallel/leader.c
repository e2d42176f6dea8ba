/*
 * leader.c
 *	  Launches the workers for a job's first pass, and collects what they found.
 */
#include "postgres.h"

#include "access/xact.h"
#include "backend/local.h"
#include "backend/parallel/parallel.h"
#include "backend/parallel/team.h"
#include "base/progress.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"
#include "utils/memutils.h"

static void *
publish(ParallelContext *context, uint64 key, const void *data, size_t size)
{
	void *copy = memcpy(shm_toc_allocate(context->toc, size), data, size);

	shm_toc_insert(context->toc, key, copy);
	return copy;
}

/*
 * Sets up shared memory and starts the workers. Returns the number of members: 0 without workers.
 * Unless "merge" is NULL, it gets a queue from each worker.
 */
static int
launch(ParallelContext *context, const Job *job, Scans *scans, const Brief *draft,
	   ChainMerge *merge)
{
	StringInfo packed = job_pack(job, scans);
	shm_mq_handle **queues = NULL;
	Brief *brief;
	int members;

	shm_toc_estimate_chunk(&context->estimator, sizeof(Brief));
	shm_toc_estimate_chunk(&context->estimator, packed->len);
	shm_toc_estimate_keys(&context->estimator, 2);
	exchange_estimate(context, draft->places);
	scans_estimate(scans, job, context);
	if (merge != NULL)
		chain_queues_estimate(context);
	InitializeParallelDSM(context);
	if (context->nworkers == 0)
		return 0;

	brief = publish(context, TOC_BRIEF, draft, sizeof(Brief));
	pg_atomic_init_u32(&brief->members, 0);
	ConditionVariableInit(&brief->launched);
	publish(context, TOC_JOB, packed->data, packed->len);
	exchange_initialize(context, brief->places);
	scans_initialize(scans, job, context);
	if (merge != NULL)
		queues = chain_queues_create(context);

	LaunchParallelWorkers(context);
	if (context->nworkers_launched == 0)
		return 0;
	members = brief->first_worker + context->nworkers_launched;
	pg_atomic_write_u32(&brief->members, members);
	ConditionVariableBroadcast(&brief->launched);

	/* The others would wait for ever for one that has failed to start. */
	WaitForParallelWorkersToAttach(context);
	for (int i = 0; merge != NULL && i < context->nworkers_launched; i++)
		chain_merge_add_queue(merge, queues[i]);
	return members;
}

/* Has the members work, and returns how many files they leave, or -1 if nothing was done. */
static int
run_team(const Job *job, const ChainSink *sink, Scans *scans, dsm_segment *files, ChainMerge *merge)
{
	int first_worker = parallel_leader_participation ? 1 : 0;
	Brief brief = {.places = first_worker + scans->workers,
				   .first_worker = first_worker,
				   .has_sink = sink != NULL,
				   .in_key_order = sink != NULL && sink->in_key_order,
				   .files = dsm_segment_handle(files)};
	ChainMerge *at_once = sink != NULL && sink->is_parallel_safe ? merge : NULL;
	int nest = NewGUCNestLevel();
	ParallelContext *context;
	int members;

	/* The leader's own queries must not ask for more workers. */
	setting_override("max_parallel_workers_per_gather", "0");
	EnterParallelMode();
	context = CreateParallelContext("$libdir/scd2", CppAsString2(SCD2_WORKER_MAIN), scans->workers);
	members = launch(context, job, scans, &brief, at_once);
	ereport(DEBUG1, errmsg_internal("scd2 launched %d of %d parallel workers",
									context->nworkers_launched, scans->workers));
	if (members > 0 && first_worker > 0)
		member_run(job, scans, 0, context->seg, context->toc, dsm_segment_address(files), at_once);
	if (members > 0 && at_once != NULL)
		chain_merge_drain(merge);
	WaitForParallelWorkersToFinish(context);
	scans_end(scans);
	DestroyParallelContext(context);
	ExitParallelMode();
	AtEOXact_GUC(true, nest);
	if (members == 0)
		return -1;
	return at_once != NULL ? first_worker : members;
}

/* A Divider's first_pass. */
static bool
divide_first_pass(const Job *job, const ChainSink *sink, Outcome *outcome, DeferredKeys *deferred)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 team", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Scans *scans = scans_plan(job);
	dsm_segment *files = NULL;
	ChainMerge *merge = NULL;
	int nfiles = -1;

	if (scans != NULL && exchange_is_possible(job->map))
		files = dsm_create(sizeof(SharedFileSet), DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (files != NULL)
	{
		SharedFileSetInit(dsm_segment_address(files), files);
		progress_phase("reading source");
		MemoryContextSwitchTo(previous);
		merge = chain_merge_begin(job, sink, outcome, deferred);
		MemoryContextSwitchTo(context);
		nfiles = run_team(job, sink, scans, files, merge);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);

	if (nfiles > 0)
	{
		progress_phase("chaining");
		for (int place = 0; place < nfiles; place++)
			chain_merge_add_file(merge, dsm_segment_address(files), place);
		chain_merge_drain(merge);
	}
	if (files != NULL)
		dsm_detach(files);
	return nfiles >= 0;
}

/* The same job, for which the engine will use workers if they are safe and worth their cost. */
Job
parallel_job(const Job *job)
{
	static const Divider divider = {divide_first_pass};
	Job divided = *job;

	divided.divider = &divider;
	return divided;
}

static WriteCounts
write_with_workers(const Job *job, const Journal *journal, Outcome *outcome)
{
	Job divided = parallel_job(job);

	return local_backend.write(&divided, journal, outcome);
}

static void
list_with_workers(const Job *job, ReturnSetInfo *result)
{
	Job divided = parallel_job(job);

	local_backend.list(&divided, result);
}

const Backend parallel_backend = {.write_lock = RowExclusiveLock,
								  .require_local = refuse_nothing,
								  .is_empty = target_is_empty,
								  .write = write_with_workers,
								  .list = list_with_workers};
