/*
 * engine.h
 *	  Computes the new chain of every key that takes part in a run. It writes nothing.
 */
#ifndef SCD2_ENGINE_H
#define SCD2_ENGINE_H

#include "engine/chain.h"

typedef struct Dump
{
	TimeRange bucket;
	Instant at;		  /* its latest instant */
	bool is_complete; /* false if a listed source missed it */
} Dump;

typedef struct DumpArray
{
	Dump *dumps; /* in time order */
	int count;
	int capacity;
} DumpArray;

/* What the guards ask about the whole source. */
typedef struct SourceExtent
{
	bool has_rows;	/* in the job's ranges */
	Instant starts; /* the latest among the parts' oldest rows */
} SourceExtent;

typedef struct Job
{
	const Layout *layout;
	const RangeSet *ranges; /* on bucket edges; all time for current state */
	bool prune;
	bool full_refresh;
	bool force;
	bool sees_nulls;		/* also reads rows with no updated_at, so as to refuse them */
	const char *key_filter; /* vetted SQL, or NULL */
	TimestampTz as_of;
	TimestampTz clock;
	Instant horizon; /* see ChainRules */
	bool target_is_empty;

	/* Given if the layout's source is only a part of the real one. Otherwise NULL. */
	const DumpArray *dumps;
	const SourceExtent *extent;

	/* What the consumer of the chains needs. */
	bool in_key_order;
	bool whole_range;	   /* every version in the ranges, not just those around the events */
	bool skips_duplicates; /* passes over keys with two versions at one instant */
	bool only_counts;	   /* no complaints about single keys */
} Job;

typedef struct DumpCount
{
	Instant at;
	int64 alive;
	int64 deleted;
} DumpCount;

/* What a job met. Instants are INSTANT_MIN where there was none. */
typedef struct Outcome
{
	int64 rows_read;
	const RangeSet *read;
	Instant newest;		 /* event in the job's ranges */
	Instant newest_past; /* the same, not later than the clock */
	TimestampTz *loaded; /* for each part of the source, its newest loaded_at up to the clock */

	char *lost_key; /* of the oldest stored event that is pruned with no successor, or NULL */
	Instant lost_at;
	int64 deleted_keys; /* that had an open version */
	int64 alive_at_end; /* of the ranges; counted for dumps */
	DumpCount *dump_counts;
	int ndump_counts;
} Outcome;

/* Gets each compared chain, in a memory context that is reset afterwards. */
typedef void (*ChainCallback)(void *arg, const Chain *chain);

extern void engine_run(const Job *job, ChainCallback callback, void *arg, Outcome *outcome);
extern Outcome outcome_empty(const Job *job);
extern char *key_filter_sql(const Layout *layout, const char *text);

/* guards.c */
extern bool guards_can_refuse(const Job *job);
extern void guards_check(const Job *job, const Outcome *outcome);

#endif
