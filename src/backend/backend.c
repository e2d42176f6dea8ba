/*
 * backend.c
 *	  Chooses a backend, and asks each about the tables of a definition.
 */
#include "postgres.h"

#include "backend/backend.h"
#include "backend/citus/citus.h"
#include "backend/parallel/parallel.h"
#include "base/query.h"

/* Sets up what the backends need in each process. */
void
backends_init(void)
{
	query_set_remote_tables(&citus_remote_tables);
}

/* The backend that has a target's rows. */
const Backend *
backend_of(Oid target)
{
	return citus_is_distributed(target) ? &citus_backend : &parallel_backend;
}

/* Does what engine_run() does, for a job that has no target to choose a backend by. */
void
backend_run_without_target(const Job *job, const ChainSink *sink, Outcome *outcome)
{
	Job divided = parallel_job(job);

	engine_run(&divided, sink, outcome);
}

/* Puts a target where its source is, if this transaction has created it. */
void
backend_place_target(Oid target, const Source *source)
{
	citus_distribute(target, source);
}

/* Refuses a source and a target that no backend can work on together. */
void
backend_check_tables(const Definition *def, const Source *source, Oid target)
{
	citus_check_tables(def, source, target);
}
