/*
 * inspect.h
 *	  Going through all of a target's chains, and finding what is wrong with them.
 */
#ifndef SCD2_INSPECT_H
#define SCD2_INSPECT_H

#include "engine/grouper.h"

typedef struct Problem
{
	const char *kind;
	const Datum *key; /* a value for each column of the key */
	const bool *key_nulls;
	bool has_time; /* false where valid_from is NULL */
	Instant at;
	const char *detail;
} Problem;

/* Both are called in a memory context that is reset after each key. */
typedef void (*KeyCallback)(void *arg, RowArray stored);
typedef void (*ProblemCallback)(void *arg, const Problem *problem);

extern void inspect_keys(const Layout *layout, KeyCallback callback, void *arg);
extern void inspect_chain(const Layout *layout, RowArray stored, ProblemCallback callback,
						  void *arg);
extern void inspect_chains(const Layout *layout, ProblemCallback callback, void *arg);
extern void inspect_ids(const Layout *layout, ProblemCallback callback, void *arg);
extern void inspect_target(const Layout *layout, ProblemCallback callback, void *arg);

/* A ProblemCallback that keeps the first problem as a sentence. */
typedef struct ProblemSummary
{
	const Layout *layout;
	MemoryContext context;
	int64 count;
	bool has_duplicates;
	char *first;
} ProblemSummary;

extern void summarize_problem(void *arg, const Problem *problem);

#endif
