/*
 * column_map.c
 *	  Matches a source's columns with a target's, by name.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "base/names.h"
#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "definition/column_map.h"
#include "definition/map_building.h"
#include "definition/tracked.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/typcache.h"

/* updated_at, loaded_at, valid_until */
#define MAX_EXPRESSION_COLUMNS 3

static ColumnMap *
begin_map(const Definition *def, const Source *source, Oid relid)
{
	ColumnMap *map = palloc0(sizeof(ColumnMap));
	Relation relation = relation_open(relid, AccessShareLock);
	int room;

	map->def = def;
	map->source = source;
	map->desc = CreateTupleDescCopyConstr(RelationGetDescr(relation));
	relation_close(relation, NoLock);

	room = map->desc->natts + (source ? list_length(source->names) : 0) + MAX_EXPRESSION_COLUMNS;
	map->columns = palloc0(room * sizeof(Column));
	map->order = palloc0((room + (source ? list_length(source->order_by) : 0)) * sizeof(OrderKey));
	map->updated_column = -1;
	map->loaded_column = -1;
	map->until_column = -1;
	map->number_column = -1;
	map->relative_column = -1;
	map->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 comparison", ALLOCSET_DEFAULT_SIZES);
	map->version_scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 version", ALLOCSET_DEFAULT_SIZES);
	return map;
}

static void
set_target(ColumnMap *map, Oid target)
{
	map->target = target;
	map->form = stored_form_of(map->def, target);
	map->calendar = calendar_create(map->form.time_type, map->def->grain, map->def->zone);
}

/* Whether equal values are known to have equal bytes. */
static bool
equal_means_same_bytes(const Column *column)
{
	Oid type = getBaseType(column->type.type);
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid procedure;

	/* Their operator classes claim so, in some releases, despite padding and '24 hours'. */
	if (type == BPCHAROID || type == INTERVALOID || !OidIsValid(entry->btree_opf))
		return false;
	procedure = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
								  BTEQUALIMAGE_PROC);
	return OidIsValid(procedure) &&
		   DatumGetBool(OidFunctionCall1Coll(procedure, column->type.collation,
											 ObjectIdGetDatum(entry->btree_opintype)));
}

static void
add_key(ColumnMap *map, List *key)
{
	ListCell *cell;

	map->key_is_bytes = true;
	foreach(cell, key)
	{
		Form_pg_attribute attribute = column_map_find_attribute(map, lfirst(cell));
		Column *column;

		if (attribute == NULL)
			refuse_missing_column(map->target, lfirst(cell), "the key");
		column = column_map_add_stored(map, attribute, COLUMN_SOURCE);
		column->source_sql = column->stored_sql;
		if (map->source != NULL)
			column->exact_sql = exact_value_sql(
				column->name, source_type_of(map->source, column->name), column->type, NULL);
		map->key_is_bytes &= equal_means_same_bytes(column);
	}
	map->nkeys = map->ncolumns;
}

static void
add_source_columns(ColumnMap *map)
{
	const Source *source = map->source;
	ListCell *cell;

	if (map->def->option[OPTION_UNCHANGED_VALUE] != NULL)
		map->placeholder = placeholder_create(map->def->option[OPTION_UNCHANGED_VALUE]);
	add_key(map, source->key);
	foreach(cell, source->names)
	{
		const char *name = lfirst(cell);

		if (name_in(source->key, name) || column_map_add_source(map, name)->kind == COLUMN_SOURCE)
			continue;
		if (name_in(source->tracked, name) && name_in(source->named[OPTION_CHECK_COLS], name))
			refuse_missing_column(map->target, name, "check_cols");
		if (name_in(source->named[OPTION_SEQUENCE_BY], name))
			refuse_missing_column(map->target, name, "sequence_by");
		for (Option option = OPTION_OVERWRITE_COLS; option <= OPTION_PARTIAL_COLS; option++)
		{
			if (name_in(source->named[option], name))
				refuse_missing_column(map->target, name, option_names[option]);
		}
		map->columns[--map->ncolumns] = (Column){0};
	}
	map->tracks = source->tracks;
	map->keeps_losers = map->has_partial || map->def->strategy->has_periods ||
						source->named[OPTION_SEQUENCE_BY] != NIL;
}

/* "known_columns" are those that the source has ever had. */
ColumnMap *
column_map_for_run(const Definition *def, const Source *source, Oid target, List *known_columns)
{
	ColumnMap *map = begin_map(def, source, target);
	ListCell *cell;

	set_target(map, target);
	add_source_columns(map);

	foreach(cell, known_columns)
	{
		Form_pg_attribute attribute = column_map_find_attribute(map, lfirst(cell));

		if (attribute == NULL || name_in(source->names, lfirst(cell)) ||
			is_meta_column(def, lfirst(cell)))
			continue;
		column_map_add_stored(map, attribute, COLUMN_DEPARTED);
		map->has_departed = true;
	}
	column_map_add_times(map, map->form.meta[META_VALID_FROM].typmod);
	column_map_add_period_end(map);
	column_map_add_first_start(map);
	column_map_add_meta(map);
	return map;
}

/* For chains with no target, whose rows have the type of the one source relation. */
ColumnMap *
column_map_for_source(const Definition *def, const Source *source)
{
	ColumnMap *map = begin_map(def, source, source->parts[0].relid);

	map->form = (StoredForm){.def = def, .time_type = TIMESTAMPTZOID, .open_from = INSTANT_MAX};
	map->calendar = calendar_create(TIMESTAMPTZOID, def->grain, def->zone);
	add_source_columns(map);
	column_map_add_times(map, -1);
	return map;
}

/* The key and the given columns of a target, whose source may be gone. */
ColumnMap *
column_map_for_target(const Definition *def, Oid target, List *columns)
{
	ColumnMap *map = begin_map(def, NULL, target);
	List *key = option_columns(def, OPTION_KEY);
	ListCell *cell;

	set_target(map, target);

	add_key(map, key);

	foreach(cell, columns)
	{
		Form_pg_attribute attribute = column_map_find_attribute(map, lfirst(cell));

		if (attribute != NULL && !name_in(key, lfirst(cell)))
			column_map_add_stored(map, attribute, COLUMN_SOURCE);
	}
	column_map_add_meta(map);
	return map;
}

/*
 * Opens the relation whose rows a map describes. Its lock keeps other sessions from altering it,
 * but not a function that the definition's SQL has called.
 */
Relation
column_map_open_relation(const ColumnMap *map)
{
	Relation relation = relation_open(get_typ_typrelid(map->desc->tdtypeid), AccessShareLock);
	TupleDesc desc = RelationGetDescr(relation);
	bool is_same = desc->natts == map->desc->natts;

	for (int i = 0; is_same && i < desc->natts; i++)
		is_same = TupleDescAttr(desc, i)->atttypid == TupleDescAttr(map->desc, i)->atttypid;
	if (!is_same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the columns of \"%s\" were changed during the run",
					   RelationGetRelationName(relation)),
				errhint("A function that the definition's SQL calls must not alter it."));
	return relation;
}
