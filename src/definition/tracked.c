/*
 * tracked.c
 *	  Which columns a definition tracks, by their names alone.
 *
 * This serves where the source is not at hand. The options must be in their usual spelling.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "definition/fragment.h"
#include "definition/tracked.h"
#include "utils/formatting.h"

/* sql/define/loader_columns.sql has the same list. */
static const char *const loader_prefixes[] = {"_dlt_",		"_airbyte_", "_ab_cdc_",
											  "_fivetran_", "_sdc_",	 "_peerdb_"};

/* The names in an option that is a list of columns, or NIL. A "*" stays as it is. */
List *
option_columns(const Definition *def, Option option)
{
	List *names = NIL;
	ListCell *cell;
	bool descending;

	if (def->option[option] == NULL)
		return NIL;
	foreach(cell, list_parse(option_names[option], def->option[option]))
		names = lappend(names, name_parse(order_item_parse(lfirst(cell), &descending)));
	return names;
}

/* The columns that an option which is an expression uses. */
List *
option_mentions(const Definition *def, Option option)
{
	return def->option[option] ? fragment_mentions(def->option[option]) : NIL;
}

/* The columns of overwrite_cols and update_cols. */
List *
carried_columns(const Definition *def)
{
	return list_concat(option_columns(def, OPTION_OVERWRITE_COLS),
					   option_columns(def, OPTION_UPDATE_COLS));
}

/*
 * A loader's flag of deletion is no mere stamp: without it, a deleted row would look alive. Nor is
 * _airbyte_data, which holds the whole record.
 */
static bool
is_loader_column(const char *name)
{
	if (pg_strcasecmp(name, "_airbyte_data") == 0)
		return false;
	for (size_t i = 0; i < lengthof(loader_prefixes); i++)
	{
		if (pg_strncasecmp(name, loader_prefixes[i], strlen(loader_prefixes[i])) == 0)
			return strstr(asc_tolower(name, strlen(name)), "deleted") == NULL;
	}
	return false;
}

/* Those of some columns that "*" leaves out because a loader stamps them on each row. */
List *
loader_columns(const Definition *def, List *columns)
{
	List *names = NIL;
	ListCell *cell;

	if (json_get_text(def->stored, "tracks_loaders") != NULL)
		return NIL;
	foreach(cell, columns)
	{
		if (is_loader_column(lfirst(cell)))
			names = lappend(names, lfirst(cell));
	}
	return names;
}

/* The columns that "*" leaves out because they have another use. */
static List *
outside_star(const Definition *def)
{
	List *names =
		list_concat(option_columns(def, OPTION_KEY), option_columns(def, OPTION_ORDER_BY));

	names = list_concat(names, option_columns(def, OPTION_SEQUENCE_BY));
	names = list_concat(names, option_mentions(def, OPTION_UPDATED_AT));
	names = list_concat(names, option_mentions(def, OPTION_LOADED_AT));
	names = list_concat(names, option_mentions(def, OPTION_DELETED_WHEN));
	names = list_concat(names, option_mentions(def, OPTION_FIRST_VALID_FROM));
	names = list_concat(names, option_mentions(def, OPTION_VALID_UNTIL));
	names = list_concat(names, carried_columns(def));
	return def->meta[META_SOURCE] ? lappend(names, def->meta[META_SOURCE]) : names;
}

/* Those of the source's columns that are tracked, or if none is, those that "*" would track. */
List *
columns_that_count(const Definition *def, List *columns)
{
	List *listed = option_columns(def, OPTION_CHECK_COLS);
	List *ignored = option_columns(def, OPTION_IGNORE_COLS);
	List *outside = list_concat(outside_star(def), loader_columns(def, columns));
	bool has_star = listed == NIL || name_in(listed, "*");
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		char *name = lfirst(cell);

		if ((name_in(listed, name) || (has_star && !name_in(outside, name))) &&
			!name_in(ignored, name))
			names = lappend(names, name);
	}
	return names;
}
