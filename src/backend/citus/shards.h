/*
 * shards.h
 *	  What the coordinator and the shards say to each other. For this directory only.
 *
 * The coordinator calls scd2_engine.run_on_shard with a job and the name of its purpose. The reply
 * is one line of JSON, which holds either an outcome or an error, and then the rows of a listing,
 * each after its length and a colon.
 */
#ifndef SCD2_SHARDS_H
#define SCD2_SHARDS_H

#include "backend/citus/citus.h"
#include "job/job_json.h"
#include "storage/lockdefs.h"

/* Is called in a memory context that is reset afterwards. */
typedef void (*ReplyCallback)(void *arg, Jsonb *head, const char *rows);

extern const char *const purpose_names[];

/* dispatch.c */
extern bool is_locked_by_me(Oid relid, LOCKMODE at_least);
extern void dispatch_to_shards(const Job *job, Jsonb *tallies, ReplyCallback callback, void *arg);
extern void dispatch_to_coordinator(const char *sql);

/* drift.c */
extern void drift_check_count(const Job *job, const Outcome *outcome);
extern Jsonb *drift_tally(const Job *job, const Outcome *outcome);
extern void drift_check_write(const Job *job, const Outcome *outcome, Jsonb *tallies);

/* messages.c */
extern Jsonb *job_for_shards(const Job *job, List **tables);
extern Source *source_on_shard(Jsonb *json, const Definition *def, List *shards);
extern Job job_on_shard(Jsonb *json, const Definition *def, const Source *source, Oid target);
extern void rows_to_text(ReturnSetInfo *result, StringInfo text);
extern void rows_from_text(const char *text, ReturnSetInfo *result);

#endif
