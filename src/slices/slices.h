/*
 * slices.h
 *	  The exact catch-up: finding the days of a source that have changed since they were merged.
 *
 * For each source and day, the state keeps the count of the rows that were merged, and the sum of
 * their hashes. A catch-up sums up the whole source again, and merges the days that differ. Any
 *other run sums up its ranges. The sums are taken under the run's snapshot and before it reads, and
 *are stored and undone with its work, so they never speak for a row that was not merged.
 */
#ifndef SCD2_SLICES_H
#define SCD2_SLICES_H

#include "job/job.h"
#include "slices/slice_list.h"
#include "state/state.h"

/* What a run has found out about the days of its source. */
typedef struct Survey
{
	SliceBook book; /* as it was before the run */
	Calendar *days;
	const RangeSet *time;	/* that was surveyed; all from the job's begin on, for a catch-up */
	Digests *parts;			/* NULL for a run on a range with a key_filter, which reads none */
	Instant trimmed_before; /* the book's, after the run */
	bool skips_nulls;		/* force has just let rows without a time pass */
} Survey;

/* survey.c */
extern Survey *survey_plan(Job *job, const State *state);
extern bool null_times_are_settled(const Definition *def, const State *state);
extern TimeRange whole_days(Calendar *days, TimeRange range);

/* surprises.c */
extern void surprises_watch(const Survey *survey, Job *job, const State *state);
extern void surprises_check(const Survey *survey, const Job *job, const Outcome *outcome,
							State *state);

/* positions.c */
extern Jsonb *follow_positions(const Job *job, const State *state);

/* record.c */
extern bool is_overruled(const Job *job, const Digest *old, const Digest *now);
extern void survey_record(const Survey *survey, const Job *job, bool wrote, Outcome *outcome,
						  State *state);

#endif
