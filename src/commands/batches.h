/*
 * batches.h
 *	  Planning a backfill, and setting the marks when all its batches are done.
 */
#ifndef SCD2_BATCHES_H
#define SCD2_BATCHES_H

#include "base/routine.h"
#include "commands/run.h"

typedef struct Backfill
{
	Request request;
	Typed batch; /* an interval */
	bool only_missing;

	/* Set by batches_check(). */
	TimeRange bounds;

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
