/*
 * source_scan.h
 *	  Reads the source through the planner, into a grouper.
 */
#ifndef SCD2_SOURCE_SCAN_H
#define SCD2_SOURCE_SCAN_H

#include "read/digests.h"
#include "read/dump_list.h"
#include "read/selection.h"
#include "read/sieve.h"
#include "read/source_filter.h"
#include "rows/grouper.h"

/* What scans have seen of the source. Instants are INSTANT_MIN where there was none. */
typedef struct SourceTally
{
	int64 rows_read;
	int64 rows_without_time;
	Instant newest;		 /* event */
	Instant newest_past; /* the same, not later than the clock */
	TimestampTz *loaded; /* for each part of the source, its newest loaded_at up to the clock */
	Digests *days;		 /* to fill for each part, if the filter sums up; or NULL */
} SourceTally;

/* One pass over the source. */
typedef struct SourceScan
{
	const ColumnMap *map;
	SourceFilter filter;
	TimestampTz clock;
	SourceTally *tally;
	const char *keys; /* a condition that may leave out keys of no interest, or NULL */
	DumpArray *dumps; /* to fill for each part of the source, or NULL */
	Sieve *sieve;	  /* or NULL */
} SourceScan;

extern SourceTally tally_empty(const ColumnMap *map);
extern void scan_source(const SourceScan *scan, Grouper *grouper);
extern Selection plan_source_scan(const ColumnMap *map, SourceFilter filter, int part);
extern void scan_for_improper_times(const ColumnMap *map, SourceFilter filter, TimestampTz clock);

#endif
