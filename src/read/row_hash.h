/*
 * row_hash.h
 *	  A hash of a row's values, which does not depend on where or how they are stored.
 */
#ifndef SCD2_ROW_HASH_H
#define SCD2_ROW_HASH_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* Is stored with the sums. Any change to the hash needs a new name. */
#define ROW_HASH_NAME "c2"

/* Hashes and their sums are taken modulo 2^48. */
#define ROW_HASH_MASK ((UINT64CONST(1) << 48) - 1)

/* The hash of a row's place has 40 bits, and their sums are taken modulo 2^32. */
#define PLACE_MASK ((UINT64CONST(1) << 40) - 1)
#define PLACE_SUM_MASK ((UINT64CONST(1) << 32) - 1)

typedef struct RowHasher RowHasher;

typedef struct RowHash
{
	uint64 whole;
	uint64 place; /* of the first columns only; the same as "whole" for them, but shorter */
} RowHash;

extern RowHasher *row_hasher_create(TupleDesc desc, List *names, const int *positions, int nplace);
extern RowHash row_hash(RowHasher *hasher, const Datum *values, const bool *nulls);

#endif
