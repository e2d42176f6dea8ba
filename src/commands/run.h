/*
 * run.h
 *	  One merge, from taking its turn to its row in scd2.runs.
 */
#ifndef SCD2_RUN_H
#define SCD2_RUN_H

#include "commands/target.h"
#include "slices/slices.h"
#include "strategy/run_methods.h"

typedef struct Run
{
	Target target;

	Job job;

	Jsonb *first_dumps; /* for the state, if the run succeeds */
	Survey *survey;		/* NULL unless the source is compared by day */
	Outcome outcome;
	RunRecord record;
} Run;

/* prepare.c */
extern void run_prepare(Oid relid, bool force);

/* run.c */
extern Instant expiry_edge(const ColumnMap *map, TimestampTz expired_before);
extern Run *run_begin(Oid relid, bool for_writing);
extern void run_end(void);

/* plan.c */
extern void run_plan(Run *run, const Request *request);

/* upstream.c */
extern void spare_expired_upstream(Job *job);

/* merge.c */
extern void run_write(Run *run);
extern Datum run_record(Run *run, const char *status);
extern Datum run_merge(Oid relid, const Request *request, char **summary);

/* departures.c */
extern void refuse_renamed_columns(const ColumnMap *map, const State *state);
extern void warn_of_missing_columns(const ColumnMap *map);

/* misreadings.c */
extern void refuse_misreadings(const Job *job, State *state);

/* returns.c */
extern Jsonb *source_tables(const ColumnMap *map);
extern void refuse_returned_columns(const ColumnMap *map, const State *state);

/* preview.c */
extern void preview_versions(Oid relid, Request request, ReturnSetInfo *result);
extern void preview_changes(Oid relid, const Request *request, ReturnSetInfo *result);
extern void verify_target(Oid relid, bool against_source, ReturnSetInfo *result);

/* audit.c */
extern Datum audit_merge(Oid relid, const Request *request, List *checks);

#endif
