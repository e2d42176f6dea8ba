/*
 * map_columns.c
 *	  Adds single columns to a map that is being built.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/pg_type.h"
#include "definition/map_building.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* A column that can be written, or NULL. A generated one is the target's own, whatever its name. */
Form_pg_attribute
column_map_find_attribute(const ColumnMap *map, const char *name)
{
	for (int i = 0; i < map->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(map->desc, i);

		if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), name) == 0)
			return attribute->attgenerated && OidIsValid(map->target) ? NULL : attribute;
	}
	return NULL;
}

/* Adds a column that has no place in the target yet. */
Column *
column_map_add(ColumnMap *map, const char *name, ColumnKind kind, ColumnType type)
{
	Column *column = &map->columns[map->ncolumns++];
	TypeCacheEntry *entry = lookup_type_cache(type.type, TYPECACHE_EQ_OPR_FINFO);

	column->name = pstrdup(name);
	column->kind = kind;
	column->type = type;
	column->length = entry->typlen;
	column->by_value = entry->typbyval;
	column->align = entry->typalign;
	column->packable = entry->typstorage != TYPSTORAGE_PLAIN;
	if (OidIsValid(entry->eq_opr))
	{
		column->equal = palloc(sizeof(FmgrInfo));
		fmgr_info_copy(column->equal, &entry->eq_opr_finfo, CurrentMemoryContext);
	}
	return column;
}

/* Adds a column of the target. */
Column *
column_map_add_stored(ColumnMap *map, Form_pg_attribute attribute, ColumnKind kind)
{
	ColumnType type = {attribute->atttypid, attribute->atttypmod, attribute->attcollation};
	Column *column = column_map_add(map, NameStr(attribute->attname), kind, type);

	column->attnum = attribute->attnum;
	column->is_fixed = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;
	map->has_fixed |= column->is_fixed;
	column->stored_sql = pstrdup(quote_identifier(column->name));
	return column;
}

/* Where the map has a column, or -1. */
int
column_map_position(const ColumnMap *map, const char *name)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (strcmp(map->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

static void
set_policy(ColumnMap *map, Column *column)
{
	const Source *source = map->source;

	if (name_in(source->named[OPTION_OVERWRITE_COLS], column->name))
		column->carry = CARRY_OVERWRITE;
	else if (name_in(source->named[OPTION_UPDATE_COLS], column->name))
		column->carry = CARRY_UPDATE;
	column->is_partial = name_in(source->partial, column->name);
	if (column->is_partial && map->placeholder != NULL)
		column->placeholder_form = placeholder_form(map->placeholder, column->type.type,
													&column->scalar_type, &column->is_array);
	column->breaks_tie |= column->carry != CARRY_NONE || column->is_partial;
	column->signs_marker = map->def->hard_deletes == HARD_DELETES_NEW_RECORD &&
						   (source->deleted_when != NULL || source->truncated_when != NULL) &&
						   name_in(source->named[OPTION_IGNORE_COLS], column->name);

	map->signs_markers |= column->signs_marker;
	map->overwrites |= column->carry == CARRY_OVERWRITE;
	map->updates |= column->carry == CARRY_UPDATE;
	map->has_partial |= column->is_partial;
	map->inherits |= column->is_partial && column->carry == CARRY_NONE;
}

/* A source column that the target lacks is a helper, unless a run would add it. */
Column *
column_map_add_source(ColumnMap *map, const char *name)
{
	const Source *source = map->source;
	const char *label_column = map->def->meta[META_SOURCE];
	bool is_stored = name_in(source->stored_names, name) || name_in(source->context, name);
	Form_pg_attribute attribute = is_stored ? column_map_find_attribute(map, name) : NULL;
	bool will_add = is_stored && map->def->on_schema_change == SCHEMA_CHANGE_APPEND &&
					get_attnum(map->target, name) == InvalidAttrNumber;
	ColumnType type = source_type_of(source, name);
	Column *column;

	if (attribute != NULL)
		column = column_map_add_stored(map, attribute, COLUMN_SOURCE);
	else
		column = column_map_add(map, name, will_add ? COLUMN_SOURCE : COLUMN_HELPER, type);

	/* A preview shows the values that a run would make room for. */
	if (map->def->on_schema_change == SCHEMA_CHANGE_APPEND && type.type == column->type.type &&
		!type_holds(column->type, type))
		column->type.typmod = type.typmod;
	column->source_sql = pstrdup(quote_identifier(name));
	column->exact_sql = exact_value_sql(name, type, column->type, NULL);
	column->tracked = column->kind == COLUMN_SOURCE && name_in(source->tracked, name);
	column->identifies = column->kind == COLUMN_SOURCE &&
						 name_in(source->tracks ? source->tracked : source->star, name);
	column->breaks_tie = source->tracked != NIL
							 ? column->tracked
							 : column->kind == COLUMN_SOURCE &&
								   (label_column == NULL || strcmp(name, label_column) != 0);
	if (column->kind == COLUMN_SOURCE)
		set_policy(map, column);
	return column;
}

/* The position of a column of the source, which it adds if need be. */
int
column_map_need_source(ColumnMap *map, const char *name)
{
	if (column_map_position(map, name) < 0)
		column_map_add_source(map, name);
	return column_map_position(map, name);
}
