/*
 * winner_set.h
 *	  The state of scd2.chain_agg: one value for each bucket.
 */
#ifndef SCD2_WINNER_SET_H
#define SCD2_WINNER_SET_H

#include "definition/calendar.h"
#include "utils/array.h"

typedef struct Winner
{
	Instant bucket;
	Instant at;
	Datum value;
	uint32 size; /* of a value passed by reference */
	bool is_null;
	bool is_tied; /* an error only if no later value beats it */
} Winner;

/* What all values of a group share. */
typedef struct WinnerKind
{
	Oid type;
	Oid collation;
	Oid time_type;
	Grain grain;
	pg_tz *zone;
	int16 length;
	bool by_value;
	char align;
} WinnerKind;

typedef struct WinnerSet
{
	WinnerKind kind;
	MemoryContext context;
	Winner *winners; /* in time order, as long as there are no positions */
	int count;
	int capacity;
	size_t bytes;
	struct positions_hash *positions;
} WinnerSet;

extern WinnerSet *winner_set_create(const WinnerKind *kind, MemoryContext context);
extern void winner_set_require_kind(const WinnerSet *set, const WinnerKind *kind);
extern void winner_set_add(WinnerSet *set, const Winner *candidate);
extern ArrayType *winner_set_array(const WinnerSet *set);
extern bytea *winner_set_serialize(const WinnerSet *set);
extern WinnerSet *winner_set_deserialize(const bytea *bytes);

#endif
