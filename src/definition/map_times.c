/*
 * map_times.c
 *	  Adds to a map what times, orders and numbers its rows.
 */
#include "postgres.h"

#include "base/query.h"
#include "definition/map_building.h"
#include "definition/row_expression.h"
#include "utils/lsyscache.h"

static int
expression_position(ColumnMap *map, const Expression *expression, const char *option)
{
	ColumnType type = {expression->type, -1, InvalidOid};
	int position = expression->column ? column_map_need_source(map, expression->column) : -1;

	if (position >= 0 && is_time_type(getBaseType(map->columns[position].type.type)))
		return position;
	column_map_add(map, psprintf("(%s)", option), COLUMN_HELPER, type)->source_sql =
		expression->sql;
	return map->ncolumns - 1;
}

static void
add_order_key(ColumnMap *map, int position, bool descending)
{
	OrderKey *key = &map->order[map->norder++];

	key->column = position;
	key->descending = descending;
	column_prepare_sort(&map->columns[position], &key->sort);
}

/* Where the timestamp strategy finds the stored value of an updated_at that is no stored column. */
static char *
stored_updated_at_sql(const ColumnMap *map)
{
	const Expression *updated_at = map->source->updated_at;
	ListCell *cell;

	if (map->form.meta[META_UPDATED_AT].attnum != InvalidAttrNumber)
		return stored_form_column_sql(&map->form, META_UPDATED_AT, NULL);
	foreach(cell, updated_at->columns)
	{
		if (column_map_find_attribute(map, lfirst(cell)) == NULL)
			return NULL;
	}
	return updated_at->columns != NIL ? updated_at->sql : NULL;
}

/* Adds updated_at, sequence_by, order_by and loaded_at. "typmod" is that of valid_from. */
void
column_map_add_times(ColumnMap *map, int32 typmod)
{
	const Source *source = map->source;
	const Expression *updated_at = source->updated_at;
	Oid type = map->calendar->type;
	ListCell *cell;

	if (updated_at != NULL)
	{
		map->time_is_cast =
			updated_at->type != type ||
			(typmod >= 0 && (updated_at->typmod < 0 || updated_at->typmod > typmod));
		map->time_sql = map->time_is_cast
							? psprintf("%s::%s", updated_at->sql, type_sql(type, typmod))
							: updated_at->sql;
	}
	/* All the rows of a day are cast to its start, and a range within the day must find them. */
	if (map->time_is_cast && type == DATEOID)
		map->calendar->grain = Max(map->calendar->grain, GRAIN_DAY);
	if (updated_at != NULL && (map->time_is_cast || map->def->strategy->has_as_of))
	{
		Column *column;

		map->updated_column = expression_position(map, updated_at, "updated_at");
		column = &map->columns[map->updated_column];
		if (column->stored_sql == NULL && map->def->strategy->compares_updated_at)
			column->stored_sql = stored_updated_at_sql(map);

		/* The cast may give two times one instant. */
		if (map->time_is_cast)
			add_order_key(map, map->updated_column, false);
	}

	if (map->def->strategy->repeats_rows && source->first_valid_from == NULL &&
		updated_at != NULL && updated_at->column != NULL)
	{
		int position = column_map_position(map, updated_at->column);

		if (position >= map->nkeys && map->columns[position].type.type == type &&
			!map->columns[position].tracked)
			map->relative_column = position;
	}

	map->sequence = map->order + map->norder;
	map->nsequence = list_length(source->named[OPTION_SEQUENCE_BY]);
	foreach(cell, source->named[OPTION_SEQUENCE_BY])
		add_order_key(map, column_map_need_source(map, lfirst(cell)), false);
	foreach(cell, source->order_by)
	{
		const OrderColumn *column = lfirst(cell);

		add_order_key(map, column_map_need_source(map, column->name), column->descending);
	}
	if (source->loaded_at != NULL)
	{
		map->loaded_column = expression_position(map, source->loaded_at, "loaded_at");
		add_order_key(map, map->loaded_column, false);
	}
}

/* Adds valid_until, if the definition has one. */
void
column_map_add_period_end(ColumnMap *map)
{
	const MetaAttribute *valid_to = &map->form.meta[META_VALID_TO];
	ColumnType type = {valid_to->type, valid_to->typmod, InvalidOid};
	Column *column;

	if (map->source->valid_until == NULL)
		return;
	map->until_column = map->ncolumns;
	column = column_map_add(map, "(valid_until)", COLUMN_META, type);
	column->source_sql = map->source->valid_until->sql;

	/*
	 * No rule reads it in a stored row. It is there so that an unchanged period has the same bytes.
	 */
	column->attnum = valid_to->attnum;
	column->stored_sql = stored_form_column_sql(&map->form, META_VALID_TO, NULL);
}

/*
 * Adds first_valid_from, if the definition has one. It is evaluated only for a key's first version.
 */
void
column_map_add_first_start(ColumnMap *map)
{
	const Expression *start = map->source->first_valid_from;
	const MetaAttribute *valid_from = &map->form.meta[META_VALID_FROM];
	ListCell *cell;

	if (start == NULL)
		return;
	map->stores_first_start = true;
	foreach(cell, start->columns)
		map->stores_first_start &=
			map->columns[column_map_need_source(map, lfirst(cell))].attnum != InvalidAttrNumber;
	map->first_start = row_expression_create(
		map, map->ncolumns, "first_valid_from",
		psprintf("%s::%s", start->sql, type_sql(valid_from->type, valid_from->typmod)));
}

/* The position of a column of the target, which it adds if need be. */
static int
need_stored(ColumnMap *map, const char *name)
{
	if (column_map_position(map, name) < 0)
		column_map_add_stored(map, column_map_find_attribute(map, name), COLUMN_META);
	return column_map_position(map, name);
}

/* Adds the bookkeeping columns that do not fit into a stored row's header. */
void
column_map_add_meta(ColumnMap *map)
{
	const Definition *def = map->def;
	const char *own;
	ListCell *cell;

	if (def->meta[META_VERSION_NUMBER] != NULL)
		map->number_column = need_stored(map, def->meta[META_VERSION_NUMBER]);

	if (def->option[OPTION_FIRST_VALID_FROM] == NULL)
		return;
	own = stored_form_own_instant_sql(&map->form, map->target);
	if (own == NULL && def->strategy->has_ranges)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("first_valid_from needs target \"%s\" to hold updated_at (%s)",
				   get_rel_name(map->target), def->option[OPTION_UPDATED_AT]),
			errdetail("A first version's valid_from no longer says when its event was."),
			errhint(
				"Add the columns that updated_at uses, or add column_names => '{\"updated_at\": \"...\"}'."));
	if (own == NULL)
		return;
	foreach(cell, fragment_mentions(own))
		(void) need_stored(map, lfirst(cell));
	map->own_instant = row_expression_create(map, map->ncolumns, "updated_at", own);
}
