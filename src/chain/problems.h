/*
 * problems.h
 *	  What can be wrong with a stored chain.
 */
#ifndef SCD2_PROBLEMS_H
#define SCD2_PROBLEMS_H

#include "rows/row.h"

typedef struct Problem
{
	const char *kind;
	const Datum *key; /* a value for each column of the key */
	const bool *key_nulls;
	bool has_time; /* false where valid_from is NULL */
	Instant at;
	const char *detail;
} Problem;

typedef void (*ProblemCallback)(void *arg, const Problem *problem);

/* A ProblemCallback that keeps the first problem as a sentence. */
typedef struct ProblemSummary
{
	const ColumnMap *map;
	MemoryContext context;
	int64 count;
	bool has_duplicates;
	char *first;
} ProblemSummary;

extern void inspect_chain(const ColumnMap *map, RowArray stored, ProblemCallback callback,
						  void *arg);
extern void summarize_problem(void *arg, const Problem *problem);
extern Row *chain_find_unusable(RowArray stored);
extern void chain_refuse_unusable(const ColumnMap *map, RowArray stored);

#endif
