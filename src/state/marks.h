/*
 * marks.h
 *	  How far each source has been read, and which time has been merged.
 */
#ifndef SCD2_MARKS_H
#define SCD2_MARKS_H

#include "job/job.h"
#include "state/state.h"

/* marks.c */
extern RangeSet *marks_new_buckets(State *state, Job *job);
extern bool marks_would_skip_rows(const ColumnMap *map, int part, TimestampTz from, TimestampTz to,
								  const RangeSet *unread);
extern void marks_advance(State *state, const Job *job, const Outcome *outcome, bool is_catch_up);

/* coverage.c */
extern RangeSet *ranges_in_utc(const Calendar *calendar, const RangeSet *ranges);
extern void coverage_advance(State *state, const Job *job, const Outcome *outcome,
							 bool is_catch_up);

#endif
