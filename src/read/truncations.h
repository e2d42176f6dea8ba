/*
 * truncations.h
 *	  The source rows that meet truncated_when. They have no key.
 */
#ifndef SCD2_TRUNCATIONS_H
#define SCD2_TRUNCATIONS_H

#include "base/ranges.h"
#include "rows/row.h"

typedef struct Truncations
{
	PackedRow *rows; /* deletions, in no order */
	int count;
	RangeSet *instants;
} Truncations;

extern Truncations *truncations_read(const ColumnMap *map, const RangeSet *ranges);

/* Whether a key's row is one of them. */
static inline bool
is_truncation(const Truncations *truncations, const Row *row)
{
	return row->packed >= truncations->rows && row->packed < truncations->rows + truncations->count;
}

#endif
