/*
 * source.h
 *	  A definition's source as it is now: its columns, and the options that refer to them.
 */
#ifndef SCD2_SOURCE_H
#define SCD2_SOURCE_H

#include "definition/definition.h"
#include "definition/fragment.h"
#include "definition/types.h"

/* One of the listed relations, or the source_query. */
typedef struct SourcePart
{
	char *label;		/* names its mark, and fills the column of META_SOURCE */
	Oid relid;			/* InvalidOid for a query */
	char *from;			/* a FROM item named "source" with the columns of the whole Source */
	const char *select; /* the query, or NULL for a relation */
	bool is_remote;		/* whether it reads a table whose rows lie on other servers */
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
	List *names;	 /* of its columns, that of META_SOURCE included */
	ColumnType *types;
	char *is_filled;	/* the condition by which the parts leave out blank rows, or NULL */
	List *stored_names; /* the same, less the bounds of a period */
	List *context;		/* names that are stored too, but not followed; see strategy/capture.c */

	List *key;		/* names */
	List *order_by; /* OrderColumns */
	bool tracks;	/* whether equal values fold, even if no column is left to track */
	List *tracked;	/* names */
	List *star;		/* the names that "*" stands for */
	Expression *updated_at;
	Expression *loaded_at;
	Expression *deleted_when;
	Expression *truncated_when;
	Expression *first_valid_from;
	Expression *valid_until;
	List *partial; /* names */

	/* The options that name columns, in their usual spelling; NULL for the others. */
	char *spelling[NOPTIONS];

	/* For each option that is a list of columns. */
	List *named[NOPTIONS];	 /* the columns that it spells out */
	List *missing[NOPTIONS]; /* and those that have left the source */
	bool has_star[NOPTIONS];
} Source;

/* source.c */
extern Source *source_open_instead(const Definition *def, List *relids, List *selects);
extern Source *source_open(const Definition *def);

/* source_options.c */
extern ColumnType source_type_of(const Source *source, const char *name);
extern List *source_carried_columns(const Source *source);
extern void source_resolve_options(Source *source, const Definition *def);

#endif
