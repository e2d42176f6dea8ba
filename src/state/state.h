/*
 * state.h
 *	  What runs remember about a target between calls.
 */
#ifndef SCD2_STATE_H
#define SCD2_STATE_H

#include "base/ranges.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* Of one source. Either instant is INSTANT_MIN while unset. */
typedef struct Mark
{
	char *label;
	TimestampTz at;
	TimestampTz at_first_run; /* rows loaded by then were there for every run that made coverage */
} Mark;

/* Instants are in UTC, except for merged_until. */
typedef struct State
{
	List *marks;
	RangeSet *covered;
	RangeSet *ahead;	   /* merged, but beyond the newest row that the source then had */
	TimestampTz caught_up; /* where the coverage of the next catch-up begins */
	Instant merged_until;  /* see ChainRules; stored as "horizon" */
	TimestampTz as_of;
	TimestampTz expired_before; /* the time before it has expired; or INSTANT_MIN */
	Jsonb *expired_rows;		/* see sql/sources/expired_rows.sql; or NULL */
	bool has_rows;
	List *columns;		/* that the source has ever had */
	List *departed;		/* those of them that it lacked at the last run */
	Jsonb *tables;		/* what source_tables() gave at the last run */
	Jsonb *slices;		/* what has been merged of each day, see slices/slice_list.c; or NULL */
	Jsonb *first_dumps; /* see Strategy.complete_job; or NULL */
	Jsonb *dumps;		/* see strategy/dump_memory.c; or NULL */
	Jsonb *positions;	/* see sql/catch_up/positions.sql; or NULL */
	Jsonb *capture;		/* see sql/capture/drain.sql; or NULL */
	Jsonb *replay;		/* the run that an audit's evidence stands for, or NULL */
	Jsonb *settled;		/* by kind, what guards would refuse but the user means; or NULL */
	char *closed_by;	/* a relation with protected data that the source has read, or NULL */
} State;

extern State state_from_json(Jsonb *json);
extern Jsonb *state_to_json(const State *state);
extern Mark *state_mark(State *state, const char *label);
extern TimestampTz state_high_water(const State *state);
extern void state_forget_progress(State *state);

#endif
