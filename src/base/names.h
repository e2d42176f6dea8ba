/*
 * names.h
 *	  Names, lists of names and keywords, as people type them.
 */
#ifndef SCD2_NAMES_H
#define SCD2_NAMES_H

#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

/* All lists here hold plain C strings. */

extern char *text_trim(const char *text);
extern List *list_parse(const char *option, const char *text);
extern char *list_text(List *items);
extern char *name_list_text(List *names);
extern char *name_parse(const char *item);
extern RangeVar *relation_name_parse(const char *option, const char *text);
extern int name_position(List *names, const char *name);
extern List *names_without(List *names, List *others);
extern int name_match(const char *item, List *names);
extern char *order_item_parse(const char *item, bool *descending);
extern int choice_parse(const char *option, const char *value, const char *const *choices);

static inline bool
name_in(List *names, const char *name)
{
	return name_position(names, name) >= 0;
}

#endif
