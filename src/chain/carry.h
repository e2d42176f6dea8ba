/*
 * carry.h
 *	  What the rules for update_cols and overwrite_cols share. For this directory only.
 */
#ifndef SCD2_CARRY_H
#define SCD2_CARRY_H

#include "chain/chain.h"

typedef struct Carrier
{
	const ChainRules *rules;
	const ColumnMap *map;
	EventArray events;
	Chain *chain;
	Instant limit; /* no event from here on can have left a value in the target */
} Carrier;

/* The last event that gave a column a value. */
typedef struct Supply
{
	const Event *event; /* NULL if none did */
	Row *row;			/* NULL for the NULL that follows a deletion */
} Supply;

/* carry.c */
extern Instant carry_earliest(const Carrier *carrier);
extern Instant carry_start(const Carrier *carrier, const Version *version);
extern Supply carry_find(const Carrier *carrier, const Version *first, const Version *last,
						 int column, Instant since);
extern bool carry_has_own_event(const Carrier *carrier, const Version *version, int column,
								Instant since);
extern bool carry_confirms(const Carrier *carrier, Supply supply, Row *stored, int column);
extern bool carry_has_applied(const Carrier *carrier, Instant start, Instant end);
extern bool carry_require(const Carrier *carrier, Instant start, Instant end);
extern bool carry_is_intact(const Carrier *carrier, const Version *version);
extern bool carry_is_pruned(const Carrier *carrier, Instant start, Instant end);
extern Version *carry_predecessor(const Chain *chain, Version *version);

/* lost_values.c */
extern void carry_note_doubts(const Carrier *carrier);

/* expired.c */
extern Row *expired_vet(const Carrier *carrier, Supply supply, int column);
extern Row *expired_value(const Carrier *carrier, const Version *version, int column, Row *stored);

/* update_cols.c */
extern Row *stored_predecessor(const Chain *chain, Row *stored);
extern void carry_updates(const Carrier *carrier);

/* overwrite_cols.c */
extern void carry_overwrites(const Carrier *carrier);

/* markers.c */
extern void sign_markers(const Carrier *carrier);

#endif
