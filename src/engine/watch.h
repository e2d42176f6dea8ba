/*
 * watch.h
 *	  Notes what a job's chains do to the past, on their way to a sink.
 */
#ifndef SCD2_WATCH_H
#define SCD2_WATCH_H

#include "engine/engine.h"

extern void engine_run_watched(const Job *job, const ChainSink *sink, Outcome *outcome);

static inline bool
job_is_watched(const Job *job)
{
	return job->watches_values_before != INSTANT_MIN || job->watches_states_before != INSTANT_MIN;
}

#endif
