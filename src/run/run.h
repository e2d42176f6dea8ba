/*
 * run.h
 *	  One merge, from taking its turn to its row in scd2.runs.
 */
#ifndef SCD2_RUN_H
#define SCD2_RUN_H

#include "api/listings.h"
#include "definition/session.h"
#include "engine/engine.h"
#include "run/catalog.h"

/* The arguments of scd2.merge. Instants are as the caller wrote them, or NULL. */
typedef struct Request
{
	const char *range_start;
	const char *range_end;
	const char *key_filter;
	const char *as_of;
	bool prune;
	bool full_refresh;
	bool force;

	const TimeRange *range; /* in place of the bounds: on the layout's clock, and on bucket edges */
} Request;

/* A target that is locked, and its definition. */
typedef struct Target
{
	Entry *entry;
	Oid owner;
} Target;

typedef struct Run
{
	Target target;
	Source *source;
	Job job;
	Instant begin; /* the bucket edge at begin_at, or INSTANT_MIN */
	bool is_catch_up;
	bool was_emptied; /* from outside, since the last run */
	Outcome outcome;
	RunRecord record;
} Run;

/* run.c */
extern void target_lock(Oid relid, bool for_writing);
extern Target target_open(Oid relid, bool for_writing);
extern Session target_session(Target target);
extern Run *run_begin(Oid relid, bool for_writing);
extern void run_preview(Run *run, Lister lister, ReturnSetInfo *result);
extern WriteCounts write_chains(Job *job, const Journal *journal, Outcome *outcome);
extern void run_write(Run *run);
extern Datum run_record(Run *run, const char *status);
extern void run_end(void);
extern Datum run_merge(Oid relid, const Request *request, char **summary);

/* plan.c */
extern TimeRange plan_bounds(Calendar *calendar, const char *range_start, const char *range_end);
extern void run_plan(Run *run, const Request *request);
extern void refuse_replay(const Definition *def, const char *what);
extern void facts_to_json(const Job *job, StringInfo json);
extern void facts_from_json(Job *job, Jsonb *json);
extern Jsonb *replay_to_json(const Job *job);

/* marks.c */
extern RangeSet *marks_new_buckets(Run *run);
extern bool marks_would_skip_rows(const Run *run, int part, TimestampTz from, TimestampTz to,
								  const RangeSet *unread);
extern void marks_advance(Run *run);

/* coverage.c */
extern RangeSet *ranges_in_utc(const Calendar *calendar, const RangeSet *ranges);
extern void coverage_advance(Run *run);

#endif
