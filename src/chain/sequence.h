/*
 * sequence.h
 *	  sequence_by: finds the rows of a key that count for nothing, and the stored events that go.
 */
#ifndef SCD2_SEQUENCE_H
#define SCD2_SEQUENCE_H

#include "chain/chain.h"

extern RangeSet *sequence_sift(const ChainRules *rules, RowArray *source, RowArray stored);
extern Instant sequence_find_doubt(const ChainRules *rules, RowArray source, RowArray stored);

#endif
