/*
 * job_json.h
 *	  Jobs and outcomes as JSON, for parallel workers, shards and an audit's evidence.
 */
#ifndef SCD2_JOB_JSON_H
#define SCD2_JOB_JSON_H

#include "job/job.h"

extern void map_to_json(const ColumnMap *map, StringInfo json);
extern void job_to_json(const Job *job, StringInfo json);
extern Job job_from_json(Jsonb *json, const ColumnMap *map);
extern void outcome_to_json(const Job *job, const Outcome *outcome, StringInfo json);
extern void outcome_add_dump_counts(Outcome *sum, const DumpCount *more, int nmore);
extern void outcome_add(const Job *job, Jsonb *json, Outcome *sum);

#endif
