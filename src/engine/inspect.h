/*
 * inspect.h
 *	  Going through all of a target's chains, and finding what is wrong with them.
 */
#ifndef SCD2_INSPECT_H
#define SCD2_INSPECT_H

#include "chain/problems.h"

/* It is called in a memory context that is reset after each key. */
typedef void (*KeyCallback)(void *arg, RowArray stored);

extern void inspect_keys(const ColumnMap *map, KeyCallback callback, void *arg);
extern void inspect_ids(const ColumnMap *map, ProblemCallback callback, void *arg);
extern void inspect_chains(const ColumnMap *map, ProblemCallback callback, void *arg);
extern void inspect_target(const ColumnMap *map, ProblemCallback callback, void *arg);

#endif
