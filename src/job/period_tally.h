/*
 * period_tally.h
 *	  What a job on periods has met, for its guards.
 */
#ifndef SCD2_PERIOD_TALLY_H
#define SCD2_PERIOD_TALLY_H

#include "base/json.h"

#define FAR_END_SLOTS 16

/* How the periods of a source end; see strategy/period_ends.c. Its members must all be int64. */
typedef struct EndCounts
{
	int64 keys;
	int64 pairs;			  /* of a period and the next */
	int64 abutting;			  /* pairs with no gap */
	int64 near;				  /* pairs with a gap that inclusive ends could leave */
	int64 sentinels;		  /* periods whose end may stand for "open" by itself */
	int64 far[FAR_END_SLOTS]; /* keys whose last end is far ahead, by a hash of that end */
} EndCounts;

/* What the guards for periods need to know. */
typedef struct PeriodTally
{
	EndCounts ends;
	char *unsourced_key; /* of the oldest stored version before its key's periods, or NULL */
	Instant unsourced_at;
} PeriodTally;

extern void period_tally_note_unsourced(PeriodTally *tally, const char *key, Instant at);
extern void period_tally_to_json(const PeriodTally *tally, StringInfo json);
extern void period_tally_add(PeriodTally *sum, Jsonb *json);

#endif
