/*
 * source_scan.h
 *	  Reads the source through the planner, into a grouper.
 */
#ifndef SCD2_SOURCE_SCAN_H
#define SCD2_SOURCE_SCAN_H

#include "job/job.h"
#include "read/selection.h"
#include "rows/grouper.h"

/* One pass over the source. */
typedef struct SourceScan
{
	const Job *job;
	const RangeSet *ranges;
	const char *keys; /* a condition that may leave out keys of no interest, or NULL */
	Outcome *outcome;
	DumpArray *dumps; /* to fill for each part of the source, or NULL */
} SourceScan;

extern void scan_source(const SourceScan *scan, Grouper *grouper);
extern Selection plan_first_scan(const Job *job, int part);
extern void scan_for_improper_times(const Job *job, TimeRange range);

#endif
