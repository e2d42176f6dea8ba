/*
 * job.h
 *	  What one computation of chains is to do, and what it met.
 */
#ifndef SCD2_JOB_H
#define SCD2_JOB_H

#include "definition/column_map.h"
#include "job/period_tally.h"
#include "read/source_scan.h"
#include "utils/jsonb.h"

/* What the guards ask about the whole source. */
typedef struct SourceExtent
{
	bool has_rows;	/* in the job's ranges */
	Instant starts; /* the latest among the parts' oldest rows */
} SourceExtent;

/* How far the source overrules what is stored. */
typedef enum MergeMode
{
	MODE_MERGE,		  /* only where it has a row */
	MODE_PRUNE,		  /* everywhere in the ranges */
	MODE_FULL_REFRESH /* the same, and the ranges are all time */
} MergeMode;

/* What the chains are for. */
typedef enum Purpose
{
	PURPOSE_WRITE,
	PURPOSE_COUNT,		 /* for the guards, so there are no complaints about single keys */
	PURPOSE_VERSIONS,	 /* every version in the ranges, not just those around the events */
	PURPOSE_CHANGES,	 /* what a run would write */
	PURPOSE_DIFFERENCES, /* the same for scd2.verify, which passes over broken keys */
	PURPOSE_PROBLEMS	 /* what is wrong with the stored chains; reads no source */
} Purpose;

/* A member that another process needs must be added to job_json.c too. */
typedef struct Job
{
	const ColumnMap *map;
	Purpose purpose;
	MergeMode mode;
	NullTimes null_times;
	const RangeSet *ranges; /* on bucket edges; all time for a strategy that has none */
	const char *key_filter; /* vetted SQL, or NULL */
	Instant begin;			/* the bucket edge at begin_at, but not in expired time */
	Instant merged_until;	/* see ChainRules */
	Instant expired_before; /* the time before it has expired; or INSTANT_MIN */
	TimestampTz as_of;
	TimestampTz clock;
	bool force;
	bool is_catch_up;	 /* the call gave no range */
	bool prune_is_unset; /* neither the call nor the definition says whether to prune */
	Instant pruned_from; /* a prune spares the time before it */

	/* For the outcome's "rewrite" and "restated": later time is of no interest. */
	Instant watches_values_before;
	Instant watches_states_before;
	Instant
		watches_ties_before; /* a change's own instant counts, since a row there may outrank it */

	/* For the guards: tables in which a missing key may only be hidden; or NULL. */
	const char *hidden_in;

	bool target_is_empty;
	bool target_was_emptied; /* from outside, since the last run; only for RunMethods.plan */
	bool sums_up;			 /* the first pass fills in the outcome's "seen.days" */
	Jsonb *settled;			 /* see State; only for RunMethods.vet_source */

	/* Buckets outside the ranges in which the guards need every key counted; or NULL. */
	const RangeSet *counted;

	/* For dumps from several sources; otherwise NULL. */
	const Instant *first_dumps; /* when each source first delivered */
	const RangeSet *asked;		/* the ranges before more were added to mend such dumps */
	const RangeSet *revoked;	/* see ChainRules */

	/* For dumps that have left the source; otherwise NULL. See strategy/dump_memory.c. */
	Jsonb *remembered_dumps;
	const RangeSet *guessed_dumps;

	/* For a run on a queue; otherwise NULL. See strategy/capture.c. */
	const char *queue;
	Jsonb *captured; /* see State */

	/* Given if the map's source is only a part of the real one. Otherwise NULL. */
	List *dumps; /* DumpSeries */
	const SourceExtent *extent;

	const struct Divider *divider; /* see engine.h; may be NULL */
} Job;

typedef struct DumpCount
{
	int64 series; /* counts are in the order of this, and then of time */
	Instant at;
	int64 alive; /* too low for a dump that is neither in the job's ranges nor "counted" */
	int64 deleted;
} DumpCount;

/* A stored version that keeps its instant, and gets other values. */
typedef struct Rewrite
{
	char *key; /* NULL if there is none */
	Instant at;
	const char *column;
} Rewrite;

/* What a job met. */
typedef struct Outcome
{
	SourceTally seen; /* its times are those in the job's ranges */
	const RangeSet *read;
	PeriodTally periods;

	char *lost_key; /* of the oldest stored event that is pruned with no successor, or NULL */
	Instant lost_at;
	int64 deleted_keys; /* that had an open version; not counted for dumps */
	DumpCount *dump_counts;
	int ndump_counts;
	TimeRange voided; /* the hull of the merged buckets with a void row; empty if there is none */
	DumpArray *deliveries; /* for each part of the source, its dumps in the first pass */

	/* See engine/watch.c. */
	Rewrite rewrite;		  /* the oldest */
	const RangeSet *restated; /* where an event that has folded might count now; may be NULL */
	const RangeSet *doubted;  /* where any row that is gone might count, folded or not; likewise */
} Outcome;

extern char *key_filter_sql(const ColumnMap *map, const char *text);
extern Outcome outcome_empty(const Job *job);
extern bool is_first_loss(const Outcome *outcome, const char *key, Instant at);

/* Whether another rewrite is the one to report. That must not depend on the order of the keys. */
static inline bool
is_first_rewrite(const Rewrite *known, const Rewrite *other)
{
	return known->key == NULL || other->at < known->at ||
		   (other->at == known->at && strcmp(other->key, known->key) < 0);
}

static inline void
outcome_add_voided(Outcome *outcome, TimeRange more)
{
	TimeRange *voided = &outcome->voided;

	if (more.start < more.end)
		*voided = voided->start < voided->end ? range_hull(*voided, more) : more;
}

/* The source rows that a job reads in some ranges. */
static inline SourceFilter
job_filter(const Job *job, const RangeSet *ranges)
{
	return (SourceFilter){ranges, job->key_filter, job->null_times, job->sums_up};
}

/* The ranges that the caller wants to see. */
static inline const RangeSet *
job_asked_ranges(const Job *job)
{
	return job->asked ? job->asked : job->ranges;
}

#endif
