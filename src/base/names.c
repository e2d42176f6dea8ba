/*
 * names.c
 *	  Names, lists of names and keywords, as people type them.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation_d.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

static char *
trimmed(const char *start, const char *end)
{
	while (start < end && scanner_isspace(*start))
		start++;
	while (end > start && scanner_isspace(end[-1]))
		end--;
	return pnstrdup(start, end - start);
}

/* A copy without white space at either end. */
char *
text_trim(const char *text)
{
	return trimmed(text, text + strlen(text));
}

/* Splits 'a, "b,c"' or '{a,"b,c"}' at its commas. The items keep their quotes. */
List *
list_parse(const char *option, const char *text)
{
	char *list = text_trim(text);
	size_t length = strlen(list);
	List *items = NIL;
	bool quoted = false;

	if (length >= 2 && list[0] == '{' && list[length - 1] == '}')
		list = trimmed(list + 1, list + length - 1);

	for (const char *start = list, *next = list;; next++)
	{
		CHECK_FOR_INTERRUPTS();
		if (*next == '"')
			quoted = !quoted;
		else if (*next == '\0' || (*next == ',' && !quoted))
		{
			char *item = trimmed(start, next);

			if (quoted || item[0] == '\0')
				ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("%s is not a list of names: \"%s\"", option, text),
						quoted ? errdetail("A double quote is not closed.")
							   : errdetail("A name is missing."),
						errhint("Write it as in SQL: 'id, \"Unit Price\"'."));
			items = lappend(items, item);
			if (*next == '\0')
				return items;
			start = next + 1;
		}
	}
}

/* Joins items with commas. */
char *
list_text(List *items)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	foreach(cell, items)
		appendStringInfo(text, "%s%s", foreach_current_index(cell) ? ", " : "",
						 (char *) lfirst(cell));
	return text->data;
}

/* Joins names with commas, quoted as SQL needs them. */
char *
name_list_text(List *names)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, names)
		items = lappend(items, (char *) quote_identifier(lfirst(cell)));
	return list_text(items);
}

/* The name that SQL reads in an item. */
char *
name_parse(const char *item)
{
	size_t length = strlen(item);
	StringInfo name;

	if (length < 2 || item[0] != '"' || item[length - 1] != '"')
		return downcase_truncate_identifier(item, (int) length, false);

	name = makeStringInfo();
	for (size_t i = 1; i < length - 1; i++)
	{
		appendStringInfoChar(name, item[i]);
		if (item[i] == '"' && item[i + 1] == '"')
			i++;
	}
	truncate_identifier(name->data, name->len, false);
	return name->data;
}

/* The name of a relation, with or without its schema. */
RangeVar *
relation_name_parse(const char *option, const char *text)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts) || parts == NIL ||
		list_length(parts) > 3)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("%s is not the name of a relation: \"%s\"", option, text),
				errhint("Write it as in SQL: 'sales.\"Price List\"'."));
	return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(text)));
}

/* Where a list has exactly this name, or -1. */
int
name_position(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return foreach_current_index(cell);
	}
	return -1;
}

/* A new list of the names that another list lacks. */
List *
names_without(List *names, List *others)
{
	List *rest = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (!name_in(others, lfirst(cell)))
			rest = lappend(rest, lfirst(cell));
	}
	return rest;
}

static char *
without_case(const char *name)
{
	/* ASCII goes first, since in Turkish the lower case of I is not i. */
	return str_tolower(asc_tolower(name, strlen(name)), strlen(name), DEFAULT_COLLATION_OID);
}

/* The name that an item means: as SQL reads it, else the only match without case, else -1. */
int
name_match(const char *item, List *names)
{
	char *name = name_parse(item);
	int match = name_position(names, name);
	ListCell *cell;

	if (match >= 0)
		return match;
	name = without_case(name);
	foreach(cell, names)
	{
		if (strcmp(without_case(lfirst(cell)), name) != 0)
			continue;
		if (match >= 0)
			return -1;
		match = foreach_current_index(cell);
	}
	return match;
}

/* Takes a trailing ASC or DESC off an item. */
char *
order_item_parse(const char *item, bool *descending)
{
	const char *word = item + strlen(item);

	while (word > item && !scanner_isspace(word[-1]))
		word--;
	*descending = word > item && pg_strcasecmp(word, "desc") == 0;
	if (*descending || (word > item && pg_strcasecmp(word, "asc") == 0))
		return trimmed(item, word);
	return pstrdup(item);
}

/* The position of a keyword among choices that end with NULL. */
int
choice_parse(const char *option, const char *value, const char *const *choices)
{
	char *word = text_trim(value);
	List *known = NIL;

	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(word, choices[i]) == 0)
			return i;
		known = lappend(known, (char *) choices[i]);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s \"%s\" is not known", option, value),
			errhint("Use one of: %s.", list_text(known)));
}
