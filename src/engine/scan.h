/*
 * scan.h
 *	  Reading the source and the target through the planner, into a grouper.
 */
#ifndef SCD2_SCAN_H
#define SCD2_SCAN_H

#include "engine/engine.h"

/* One pass over the source. */
typedef struct SourceScan
{
	const Job *job;
	const RangeSet *ranges;
	const char *keys; /* a condition that may leave out keys of no interest, or NULL */
	Outcome *outcome;
	DumpArray *dumps; /* to fill for each part of the source, or NULL */
} SourceScan;

extern char *time_condition(const Layout *layout, const RangeSet *ranges);
extern char *source_condition(const Job *job, const RangeSet *ranges);
extern void scan_source(const SourceScan *scan, Grouper *grouper);
extern void scan_for_improper_times(const Job *job, TimeRange range);
extern bool scan_target(const Layout *layout, TimeRange window, const char *key_filter,
						Grouper *grouper);

#endif
