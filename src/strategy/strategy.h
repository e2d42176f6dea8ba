/*
 * strategy.h
 *	  What differs between the kinds of source.
 *
 * A strategy says what to read, and turns a key's rows into events for the chain rules. Other code
 * calls its methods and may look at its traits, but never asks which strategy it is.
 */
#ifndef SCD2_STRATEGY_H
#define SCD2_STRATEGY_H

#include "chain/chain.h"
#include "read/source_scan.h"
#include "read/stored_lookup.h"
#include "strategy/run_methods.h"

/* One reading of the source and the target. Most jobs take only one; see engine.c. */
typedef struct Pass
{
	const Job *job;
	const ColumnMap *map;
	Outcome *outcome;
	MemoryContext context; /* lasts for the job */
	bool is_first;
	ChainRules rules;
	Calendar *buckets; /* in which source rows compete */
	StoredLookup stored;
	void *state; /* the strategy's own */
} Pass;

typedef struct Strategy
{
	StrategyTraits traits;

	/* How its runs are planned, guarded and remembered. */
	const RunMethods *runs;

	/*
	 * Completes a planned job from the state, in which force may settle something, and returns the
	 * state's "first_dumps" after the run. May be NULL.
	 */
	Jsonb *(*complete_job)(Job *job, State *state);

	/* Before the first pass: adjusts its buckets and what it needs of the target. May be NULL. */
	void (*begin)(Pass *pass);

	/* Carries out the scan, and learns what it must about the source as a whole. */
	void (*read_source)(Pass *pass, SourceScan *scan, Grouper *grouper);

	/*
	 * Builds and compares a key's new chain, and counts it in the outcome unless it needs more
	 * rows. Returns false if the key takes no part.
	 */
	bool (*build_chain)(Pass *pass, KeyGroup *group, Chain *chain);

	/* Gives a job the facts that a run on only a part of the source could not find. May be NULL. */
	void (*gather_facts)(Job *job);

	/* Judges what a written job has met, and returns the state's "dumps". May be NULL. */
	Jsonb *(*finish_job)(const Job *job, const Outcome *outcome);
} Strategy;

/* Makes a key's events from its winners and its stored rows. */
typedef EventArray (*EventMaker)(Pass *pass, EventArray winners, RowArray stored);

extern const Strategy log_strategy;
extern const Strategy dumps_strategy;
extern const Strategy timestamp_strategy;
extern const Strategy check_strategy;
extern const Strategy periods_strategy;
extern const Strategy capture_strategy;

/* strategy.c */
extern Definition *definition_from_json(Jsonb *options);
extern void job_gather_facts(Job *job);

/* common.c */
extern void read_source_plainly(Pass *pass, SourceScan *scan, Grouper *grouper);
extern void refuse_tie(const Pass *pass, const Event *winner);
extern void count_deletion(Pass *pass, const Chain *chain);
extern void note_loss(Pass *pass, const Chain *chain);
extern void vet_chain(const Pass *pass, const Chain *chain);
extern bool replay_key(Pass *pass, KeyGroup *group, EventMaker make_events, EventArray *events,
					   Chain *chain);

/* sequenced_log.c */
extern void widen_sequenced_job(Job *job);
extern bool replay_sequenced_key(Pass *pass, KeyGroup *group, EventMaker make_events,
								 EventArray *events, Chain *chain);

static inline const Strategy *
strategy_of(const Definition *def)
{
	return (const Strategy *) def->strategy;
}

static inline const RunMethods *
runs_of(const Job *job)
{
	return strategy_of(job->map->def)->runs;
}

#endif
