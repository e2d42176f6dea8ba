/*
 * period_ends.h
 *	  The guard against periods whose ends follow another tool's convention.
 */
#ifndef SCD2_PERIOD_ENDS_H
#define SCD2_PERIOD_ENDS_H

#include "job/job.h"
#include "rows/row.h"
#include "state/state.h"

extern void period_ends_count(const Job *job, RowArray rows, EndCounts *counts);
extern void period_ends_vet(const Job *job, const Outcome *outcome);
extern void period_ends_settle(State *state, const Job *job, const Outcome *outcome);

#endif
