/*
 * engine.h
 *	  Computes the new chain of every key that takes part in a run. It writes nothing.
 */
#ifndef SCD2_ENGINE_H
#define SCD2_ENGINE_H

#include "chain/chain.h"
#include "job/job.h"
#include "read/deferred_keys.h"
#include "rows/share.h"

/* Gets each compared chain, in a memory context that is reset afterwards. */
typedef void (*ChainCallback)(void *arg, const Chain *chain);

/* Where the chains go. */
typedef struct ChainSink
{
	ChainCallback put;
	void *arg;
	bool in_key_order;
	bool is_parallel_safe; /* it may be called in parallel mode */
} ChainSink;

/* How a backend has several processes make a job's first pass, each with engine_run_share(). */
typedef struct Divider
{
	/*
	 * Gives the sink their chains, adds up their outcomes, and lists the keys that they put off.
	 * Returns false, having done nothing, if the caller is to make the pass itself.
	 */
	bool (*first_pass)(const Job *job, const ChainSink *sink, Outcome *outcome,
					   DeferredKeys *deferred);
} Divider;

/* Runs a job with no sink, wherever its rows are. */
typedef void (*JobCounter)(const Job *job, Outcome *outcome);

/* engine.c */
extern void engine_run(const Job *job, const ChainSink *sink, Outcome *outcome);
extern void engine_run_share(const Job *job, Share *share, const ChainSink *sink, Outcome *outcome);

/* guards.c */
extern bool guards_can_refuse(const Job *job);
extern void guards_check(const Job *job, const Outcome *outcome, JobCounter count);

#endif
