/*
 * fragment.h
 *	  Vetting the pieces of SQL that users supply.
 */
#ifndef SCD2_FRAGMENT_H
#define SCD2_FRAGMENT_H

#include "nodes/parsenodes.h"

/* An expression over the columns of one FROM item. */
typedef struct Expression
{
	char *sql; /* in parentheses, safe to put into a query */
	Oid type;  /* below any domain */
	int32 typmod;
	char *column;  /* its name, if the expression is just a column */
	List *columns; /* the names of the columns that it reads */
	bool reads_whole_row;
	bool reads_system_column;
} Expression;

extern char *fragment_select(const char *option, const char *text);
extern Query *fragment_analyze_select(const char *option, const char *select);
extern Expression *fragment_analyze(const char *option, const char *text, const char *from,
									List *names);
extern Expression *fragment_analyze_key(const char *option, const char *text, const char *from,
										List *names);
extern void fragment_require_boolean(const char *option, const Expression *expression);
extern List *fragment_mentions(const char *text);

#endif
