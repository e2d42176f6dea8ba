/*
 * source.h
 *	  A definition's source as it is now: its columns, and the options that refer to them.
 */
#ifndef SCD2_SOURCE_H
#define SCD2_SOURCE_H

#include "definition/definition.h"
#include "definition/fragment.h"

typedef struct ColumnType
{
	Oid type;
	int32 typmod;
	Oid collation;
} ColumnType;

/* One of the listed relations, or the source_query. */
typedef struct SourcePart
{
	char *label; /* names its mark, and fills the column of ROLE_SOURCE */
	Oid relid;	 /* InvalidOid for a query */
	char *from;	 /* a FROM item named "source" with the columns of the whole Source */
} SourcePart;

typedef struct OrderColumn
{
	char *name;
	bool descending;
} OrderColumn;

typedef struct Source
{
	int nparts;
	SourcePart *parts;
	List *relations; /* the OIDs of all that it reads, through views too */
	List *names;	 /* of its columns, that of ROLE_SOURCE included */
	ColumnType *types;

	List *key;		/* names */
	List *order_by; /* OrderColumns */
	bool tracks;	/* whether equal values fold, even if no column is left to track */
	List *tracked;	/* names */
	Expression *updated_at;
	Expression *loaded_at;
	Expression *deleted_when;
} Source;

extern char *source_qualify(const char *list);
extern Source *source_open(Definition *def);
extern Source *source_open_instead(Definition *def, List *relids);

#endif
