/*
 * departures.c
 *	  Looks at columns that have left the source, before a run takes them for gone.
 *
 * A column that was only renamed would give every key a false version, and then a NULL for good.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "commands/run.h"
#include "definition/tracked.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* For each key and each value that is not NULL: whether the target has it, the source, or both. */
static char *
values_sql(const ColumnMap *map, const char *old_name, const char *new_name, const char *aliases)
{
	const char *keys = list_text(column_map_keys_sql(map));
	StringInfo sides = makeStringInfo();

	appendStringInfo(
		sides,
		"SELECT %s, %s::pg_catalog.text COLLATE pg_catalog.\"C\", true FROM %s source WHERE %s AND NOT %s",
		keys, quote_identifier(old_name), relation_sql(map->target),
		stored_form_open_sql(&map->form, NULL), stored_form_marker_sql(&map->form, NULL));
	for (int part = 0; part < map->source->nparts; part++)
		appendStringInfo(
			sides,
			" UNION ALL SELECT %s, %s::pg_catalog.text COLLATE pg_catalog.\"C\", false FROM %s",
			keys, quote_identifier(new_name), map->source->parts[part].from);
	return psprintf(
		"SELECT %s, pg_catalog.bool_or(is_stored) AS stored, pg_catalog.bool_or(NOT is_stored) AS read"
		" FROM (%s) sides (%s, value, is_stored) WHERE value IS NOT NULL GROUP BY %s, value",
		aliases, sides->data, aliases, aliases);
}

/*
 * Whether a new column of the source holds what an old one does in the target, for most live keys.
 */
static bool
holds_the_same(const ColumnMap *map, const char *old_name, const char *new_name)
{
	const char *aliases = column_aliases(map->nkeys);
	Datum share;

	return query_value(
			   psprintf(
				   "SELECT pg_catalog.avg(same::int)::pg_catalog.float8 FROM"
				   " (SELECT pg_catalog.bool_or(stored AND read) AS same FROM (%s) found GROUP BY %s"
				   " HAVING pg_catalog.bool_or(stored) AND pg_catalog.bool_or(read)) keys",
				   values_sql(map, old_name, new_name, aliases), aliases),
			   &share) &&
		   DatumGetFloat8(share) > 0.5;
}

static void
refuse_departure(const ColumnMap *map, const char *name, const char *new_name, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("column \"%s\" of target \"%s\" has left the source, and may have been renamed",
			   name, get_rel_name(map->target)),
		errdetail("%s", detail),
		errhint(
			"If so, CALL scd2.rename_column(%s, %s, %s). If it is gone for good, pass force => true.",
			quote_literal_cstr(relation_sql(map->target)),
			quote_literal_cstr(quote_identifier(name)),
			quote_literal_cstr(new_name ? quote_identifier(new_name) : "new_name")));
}

/* The stored columns that the source had at the last run, and has no longer. */
static List *
newly_departed(const ColumnMap *map, List *had)
{
	List *names = NIL;

	for (const Column *column = map->columns; column < map->columns + map->ncolumns; column++)
	{
		if (column->kind == COLUMN_DEPARTED && name_in(had, column->name))
			names = lappend(names, column->name);
	}
	return names;
}

/* A rename in two steps: the new column came in an earlier run, and check_cols leaves it out. */
static void
refuse_untracked_copies(const ColumnMap *map, List *left_tracked, List *came)
{
	List *untracked = names_without(names_without(map->source->star, map->source->tracked), came);
	ListCell *old;
	ListCell *copy;

	foreach(old, left_tracked)
	{
		foreach(copy, untracked)
		{
			if (holds_the_same(map, lfirst(old), lfirst(copy)))
				refuse_departure(
					map, lfirst(old), lfirst(copy),
					psprintf("The untracked column \"%s\" holds the same values for most keys.",
							 (char *) lfirst(copy)));
		}
	}
}

/*
 * Refuses a run if a column seems renamed, and matters under either name: the definition may have
 * been given the new one already. The target must not have the new columns yet.
 */
void
refuse_renamed_columns(const ColumnMap *map, const State *state)
{
	List *had = names_without(state->columns, state->departed);
	List *left = map->tracks ? newly_departed(map, had) : NIL;
	List *came = names_without(map->source->stored_names, had);
	List *left_tracked;
	List *matter;
	ListCell *old;
	ListCell *new;

	if (left == NIL)
		return;
	left_tracked = columns_that_count(map->def, left);
	matter = list_concat(list_concat_copy(left_tracked, map->source->tracked),
						 carried_columns(map->def));
	foreach(old, left)
	{
		foreach(new, came)
		{
			if ((name_in(matter, lfirst(old)) || name_in(matter, lfirst(new))) &&
				holds_the_same(map, lfirst(old), lfirst(new)))
				refuse_departure(
					map, lfirst(old), lfirst(new),
					psprintf("The new column \"%s\" holds the same values for most keys.",
							 (char *) lfirst(new)));
		}
	}
	refuse_untracked_copies(map, left_tracked, came);
	if (left_tracked != NIL && names_without(map->source->tracked, came) == NIL)
		refuse_departure(map, linitial(left_tracked),
						 list_length(came) == 1 ? linitial(came) : NULL,
						 "No tracked column remains.");
}

/* Warns of each column that an option names and the source lacks. */
void
warn_of_missing_columns(const ColumnMap *map)
{
	ListCell *cell;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		foreach(cell, map->source->missing[option])
			ereport(
				WARNING,
				errmsg("%s of target \"%s\" names column \"%s\", which has left the source",
					   option_names[option], get_rel_name(map->target), (char *) lfirst(cell)),
				errhint(
					"Follow a rename with scd2.rename_column, or take the column off the list with scd2.set_option."));
	}
}
