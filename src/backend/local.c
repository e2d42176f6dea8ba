/*
 * local.c
 *	  The backend that does all of a run in this process.
 */
#include "postgres.h"

#include "backend/backend.h"
#include "backend/local.h"
#include "engine/watch.h"
#include "listing/listing.h"

/* Runs the engine, and writes its chains. Unless "count" is NULL, the guards come in between. */
WriteCounts
write_chains(const Job *job, const Journal *journal, Outcome *outcome, JobCounter count)
{
	Writer *writer = writer_begin(job->map, journal, job->target_is_empty);

	/* Sorted rows make the index cheap to build, and number an identity the same way each time. */
	ChainSink sink = {writer_put_chain, writer, job->target_is_empty || !writer->is_plain,
					  writer->is_parallel_safe};

	Assert(job->purpose == PURPOSE_WRITE);
	engine_run_watched(job, &sink, outcome);
	if (count != NULL)
		guards_check(job, outcome, count);
	return writer_finish(writer);
}

static void
count_here(const Job *job, Outcome *outcome)
{
	engine_run(job, NULL, outcome);
}

static WriteCounts
write_here(const Job *job, const Journal *journal, Outcome *outcome)
{
	return write_chains(job, journal, outcome, count_here);
}

/* A require_local for a backend that has direct access to all the rows. */
void
refuse_nothing(Oid target, const char *what)
{
}

const Backend local_backend = {.write_lock = RowExclusiveLock,
							   .require_local = refuse_nothing,
							   .is_empty = target_is_empty,
							   .write = write_here,
							   .list = listing_fill};
