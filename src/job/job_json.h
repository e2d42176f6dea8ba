/*
 * job_json.h
 *	  What the backends that give each process some of the keys have to tell each other.
 */
#ifndef SCD2_JOB_JSON_H
#define SCD2_JOB_JSON_H

#include "job/job.h"

extern List *departed_columns(const ColumnMap *map);
extern void outcome_to_json(const Job *job, const Outcome *outcome, StringInfo json);
extern void outcome_add(const Job *job, Jsonb *json, Outcome *sum);

#endif
