/*
 * projection.h
 *	  A view or a source_query that only picks and computes from the single rows of one table.
 *
 * It gives for the whole table what it gives for each shard, taken together.
 */
#ifndef SCD2_PROJECTION_H
#define SCD2_PROJECTION_H

#include "definition/source.h"

typedef struct Projection
{
	Oid table;
	Query *query;		  /* with its views spelled out */
	RangeTblEntry *entry; /* the table's, somewhere in the query */
	List *origins; /* for each column of the query, the table's column that it repeats, or NULL */
} Projection;

extern Projection *projection_of(const SourcePart *part);
extern List *projection_names(const Projection *projection, const char *column);
extern void projection_text(Projection *projection, char **before, char **after);

#endif
