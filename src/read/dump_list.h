/*
 * dump_list.h
 *	  The dumps that a source holds: the buckets in which it has rows.
 */
#ifndef SCD2_DUMP_LIST_H
#define SCD2_DUMP_LIST_H

#include "definition/calendar.h"

typedef struct Dump
{
	TimeRange bucket;
	Instant at;		  /* its latest instant */
	bool is_complete; /* false if a listed source missed it */
} Dump;

typedef struct DumpArray
{
	Dump *dumps; /* in time order */
	int count;
	int capacity;
} DumpArray;

extern int dump_position(const DumpArray *dumps, Instant at);
extern void dumps_note(DumpArray *dumps, Calendar *calendar, Instant at);
extern DumpArray dumps_within(const DumpArray *dumps, const RangeSet *ranges);

#endif
