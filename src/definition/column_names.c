/*
 * column_names.c
 *	  A map's columns as names, as SQL, and in their order.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "definition/column_map.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

/* The names of the key's columns. */
List *
column_map_key_names(const ColumnMap *map)
{
	List *names = NIL;

	for (int i = 0; i < map->nkeys; i++)
		names = lappend(names, map->columns[i].name);
	return names;
}

/* The names of the target's columns that are not for bookkeeping. */
List *
column_map_other_columns(const ColumnMap *map)
{
	List *names = NIL;

	for (int i = 0; i < map->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->desc, i);
		bool is_wanted = !column->attisdropped;

		for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
			is_wanted &= map->form.meta[meta].attnum != column->attnum;
		if (is_wanted)
			names = lappend(names, NameStr(column->attname));
	}
	return names;
}

/* A FROM item named "source" that has the map's first so many columns, and nothing else. */
char *
column_map_from(const ColumnMap *map, int count)
{
	List *items = NIL;

	for (const Column *column = map->columns; column < map->columns + count; column++)
		items = lappend(items, psprintf("NULL::%s%s AS %s",
										type_sql(column->type.type, column->type.typmod),
										collation_sql(column->type.type, column->type.collation),
										quote_identifier(column->name)));
	return psprintf("(SELECT %s) source", list_text(items));
}

/* A column of the key, from a row of the source or the target, as the target stores it. */
char *
column_map_key_sql(const ColumnMap *map, int position)
{
	const Column *column = &map->columns[position];
	Oid collation = column->type.collation;

	Assert(position < map->nkeys);
	return psprintf(
		"(source.%s::%s%s)", column->stored_sql, type_sql(column->type.type, column->type.typmod),
		OidIsValid(collation) ? psprintf(" COLLATE %s", generate_collation_name(collation)) : "");
}

/* The same for all of the key. */
List *
column_map_keys_sql(const ColumnMap *map)
{
	List *items = NIL;

	for (int i = 0; i < map->nkeys; i++)
		items = lappend(items, column_map_key_sql(map, i));
	return items;
}

/* Names for so many columns of a subquery, which its other columns cannot have: k0, k1. */
char *
column_aliases(int count)
{
	List *aliases = NIL;

	for (int i = 0; i < count; i++)
		aliases = lappend(aliases, psprintf("k%d", i));
	return list_text(aliases);
}

/* Prepares a zeroed comparator for the order of a column's type and collation. */
void
column_prepare_sort(const Column *column, SortSupport sort)
{
	sort->ssup_cxt = CurrentMemoryContext;
	sort->ssup_collation = column->type.collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(column->type.type, TYPECACHE_LT_OPR)->lt_opr,
									 sort);
}
