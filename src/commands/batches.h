/*
 * batches.h
 *	  Cutting a backfill into batches, and setting the marks when all are done.
 */
#ifndef SCD2_BATCHES_H
#define SCD2_BATCHES_H

#include "commands/run.h"

typedef struct Backfill
{
	Request request;
	Interval batch;
	bool only_missing;

	/* Set by batches_check(). */
	TimeRange bounds;
	Grain unit; /* a batch is so many of these */
	int64 units;

	/* Set by batches_plan(). */
	List *batches; /* TimeRanges, on the map's clock */
	List *marks;   /* to set at the end; NIL if there are bounds or a key_filter */
	Jsonb *options;
} Backfill;

/* batches.c */
extern void batches_check(Run *run, Backfill *backfill);
extern void batches_plan(Run *run, Backfill *backfill);
extern void batches_finish(Oid target, const Backfill *backfill);

/* backfill.c */
extern void backfill_target(Oid target, Backfill *backfill, bool can_commit);

#endif
