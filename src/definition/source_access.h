/*
 * source_access.h
 *	  The row security and the column privileges on what a source reads.
 */
#ifndef SCD2_SOURCE_ACCESS_H
#define SCD2_SOURCE_ACCESS_H

#include "definition/source.h"
#include "utils/jsonb.h"

/* A set of relations, functions and types, as two lists of equal length. */
typedef struct Objects
{
	List *classes;
	List *ids;
} Objects;

extern Objects query_named_objects(Query *query);
extern char *source_weigh_row_security(const Source *source, Jsonb **settled, bool settles);
extern void refuse_hidden_rows(Oid target, const char *hidden_in);

#endif
