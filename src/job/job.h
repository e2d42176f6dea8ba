/*
 * job.h
 *	  What one computation of chains is to do, and what it met.
 */
#ifndef SCD2_JOB_H
#define SCD2_JOB_H

#include "definition/column_map.h"
#include "read/dump_list.h"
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

/* What becomes of source rows whose updated_at is NULL, and which no range can see. */
typedef enum NullTimes
{
	NULL_TIMES_UNSEEN,
	NULL_TIMES_COUNTED,
	NULL_TIMES_REFUSED
} NullTimes;

typedef struct Job
{
	const ColumnMap *map;
	Purpose purpose;
	MergeMode mode;
	NullTimes null_times;
	const RangeSet *ranges; /* on bucket edges; all time for a strategy that has none */
	const char *key_filter; /* vetted SQL, or NULL */
	Instant begin;			/* the bucket edge at begin_at, or "expired_before" if that is later */
	Instant merged_until;		/* see ChainRules */
	Instant expired_before;		/* the time before it has expired; or INSTANT_MIN */
	TimestampTz as_of;
	TimestampTz clock;
	bool force;
	const char *hidden_in; /* tables in which a missing key may only be hidden; or NULL */

	bool target_is_empty;

	/* Buckets outside the ranges in which the guards need every key counted; or NULL. */
	const RangeSet *counted;

	/* For dumps from several sources; otherwise NULL. */
	const Instant *first_dumps; /* when each source first delivered */
	const RangeSet *asked;		/* the ranges before more were added to mend such dumps */
	const RangeSet *revoked;	/* see ChainRules */

	/* Given if the map's source is only a part of the real one. Otherwise NULL. */
	const DumpArray *dumps;
	const SourceExtent *extent;

	const struct Divider *divider; /* see engine.h; may be NULL */
} Job;

typedef struct DumpCount
{
	Instant at;
	int64 alive; /* too low for a dump that is neither in the job's ranges nor "counted" */
	int64 deleted;
} DumpCount;

/* What a job met. Instants are INSTANT_MIN where there was none. */
typedef struct Outcome
{
	int64 rows_read;
	int64 rows_without_time;
	const RangeSet *read;
	Instant newest;		 /* event in the job's ranges */
	Instant newest_past; /* the same, not later than the clock */
	TimestampTz *loaded; /* for each part of the source, its newest loaded_at up to the clock */

	char *lost_key; /* of the oldest stored event that is pruned with no successor, or NULL */
	Instant lost_at;
	int64 deleted_keys; /* that had an open version; not counted for dumps */
	DumpCount *dump_counts;
	int ndump_counts;
} Outcome;

extern char *key_filter_sql(const ColumnMap *map, const char *text);
extern Outcome outcome_empty(const Job *job);
extern bool is_first_loss(const Outcome *outcome, const char *key, Instant at);
extern void facts_from_json(Job *job, Jsonb *json);
extern void facts_to_json(const Job *job, StringInfo json);

/* The ranges that the caller wants to see. */
static inline const RangeSet *
job_asked_ranges(const Job *job)
{
	return job->asked ? job->asked : job->ranges;
}

#endif
