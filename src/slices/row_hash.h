/*
 * row_hash.h
 *	  A hash of a row's values, which does not depend on where or how they are stored.
 */
#ifndef SCD2_ROW_HASH_H
#define SCD2_ROW_HASH_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* Is stored with the sums. Any change to the hash needs a new name. */
#define ROW_HASH_NAME "c1"

/* Hashes and their sums are taken modulo 2^48. */
#define ROW_HASH_MASK ((UINT64CONST(1) << 48) - 1)

typedef struct RowHasher RowHasher;

extern RowHasher *row_hasher_create(TupleDesc desc, List *names);
extern uint64 row_hash(RowHasher *hasher, const Datum *values, const bool *nulls);

#endif
