/*
 * engine.h
 *	  Computes the new chain of every key that takes part in a run. It writes nothing.
 */
#ifndef SCD2_ENGINE_H
#define SCD2_ENGINE_H

#include "chain/chain.h"
#include "read/job.h"

/* Gets each compared chain, in a memory context that is reset afterwards. */
typedef void (*ChainCallback)(void *arg, const Chain *chain);

/* Where the chains go. */
typedef struct ChainSink
{
	ChainCallback put;
	void *arg;
	bool in_key_order;
} ChainSink;

/* Runs a job with no sink, wherever its rows are. */
typedef void (*JobCounter)(const Job *job, Outcome *outcome);

/* engine.c */
extern void engine_run(const Job *job, const ChainSink *sink, Outcome *outcome);

/* guards.c */
extern bool guards_can_refuse(const Job *job);
extern void guards_check(const Job *job, const Outcome *outcome, JobCounter count);

#endif
