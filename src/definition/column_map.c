/*
 * column_map.c
 *	  Matches a source's columns with a target's, by name.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "definition/column_map.h"
#include "definition/tracked.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

/* updated_at, loaded_at */
#define MAX_EXPRESSION_COLUMNS 2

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
	map->order = palloc0(((source ? list_length(source->order_by) : 0) + MAX_EXPRESSION_COLUMNS) *
						 sizeof(OrderKey));
	map->updated_column = -1;
	map->loaded_column = -1;
	map->relative_column = -1;

	return map;
}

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

static void
set_target(ColumnMap *map, Oid target)
{
	map->target = target;
	map->form = stored_form_of(map->def, target);
	map->calendar = calendar_create(map->form.time_type, map->def->grain, map->def->zone);
}

static Column *
add_column(ColumnMap *map, const char *name, ColumnKind kind, ColumnType type)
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

static Column *
add_stored_column(ColumnMap *map, Form_pg_attribute attribute, ColumnKind kind)
{
	ColumnType type = {attribute->atttypid, attribute->atttypmod, attribute->attcollation};
	Column *column = add_column(map, NameStr(attribute->attname), kind, type);

	column->attnum = attribute->attnum;
	column->is_fixed = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;
	map->has_fixed |= column->is_fixed;
	column->stored_sql = pstrdup(quote_identifier(column->name));
	return column;
}

static int
column_position(const ColumnMap *map, const char *name)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (strcmp(map->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

/* A source column that the target lacks is a helper, unless a run would add it. */
static Column *
add_source_column(ColumnMap *map, const char *name)
{
	const Source *source = map->source;
	const char *label_column = map->def->meta[META_SOURCE];
	Form_pg_attribute attribute = column_map_find_attribute(map, name);
	bool will_add = map->def->on_schema_change == SCHEMA_CHANGE_APPEND &&
					get_attnum(map->target, name) == InvalidAttrNumber;
	ColumnType type = source->types[name_position(source->names, name)];
	Column *column;

	if (attribute != NULL)
		column = add_stored_column(map, attribute, COLUMN_SOURCE);
	else
		column = add_column(map, name, will_add ? COLUMN_SOURCE : COLUMN_HELPER, type);

	/* A preview shows the values that a run would make room for. */
	if (map->def->on_schema_change == SCHEMA_CHANGE_APPEND && type.type == column->type.type &&
		!type_holds(column->type, type))
		column->type.typmod = type.typmod;
	column->source_sql = pstrdup(quote_identifier(name));
	column->tracked = column->kind == COLUMN_SOURCE && name_in(source->tracked, name);
	column->identifies = column->kind == COLUMN_SOURCE &&
						 name_in(source->tracks ? source->tracked : source->star, name);
	column->breaks_tie = source->tracked != NIL
							 ? column->tracked
							 : column->kind == COLUMN_SOURCE &&
								   (label_column == NULL || strcmp(name, label_column) != 0);
	return column;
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
		column = add_stored_column(map, attribute, COLUMN_SOURCE);
		column->source_sql = column->stored_sql;
		map->key_is_bytes &= equal_means_same_bytes(column);
	}
	map->nkeys = map->ncolumns;
}

static int
source_column_position(ColumnMap *map, const char *name)
{
	if (column_position(map, name) < 0)
		add_source_column(map, name);
	return column_position(map, name);
}

static int
expression_position(ColumnMap *map, const Expression *expression, const char *option)
{
	ColumnType type = {expression->type, -1, InvalidOid};
	int position = expression->column ? source_column_position(map, expression->column) : -1;

	if (position >= 0 && is_time_type(getBaseType(map->columns[position].type.type)))
		return position;
	add_column(map, psprintf("(%s)", option), COLUMN_HELPER, type)->source_sql = expression->sql;
	return map->ncolumns - 1;
}

static void
add_order_key(ColumnMap *map, int position, bool descending)
{
	OrderKey *key = &map->order[map->norder++];
	const Column *column = &map->columns[position];

	key->column = position;
	key->descending = descending;
	key->sort.ssup_cxt = CurrentMemoryContext;
	key->sort.ssup_collation = column->type.collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(column->type.type, TYPECACHE_LT_OPR)->lt_opr,
									 &key->sort);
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
	return updated_at->sql;
}

static void
add_times(ColumnMap *map, int32 typmod)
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

	if (map->def->strategy->repeats_rows && updated_at != NULL && updated_at->column != NULL)
	{
		int position = column_position(map, updated_at->column);

		if (position >= map->nkeys && map->columns[position].type.type == type &&
			!map->columns[position].tracked)
			map->relative_column = position;
	}

	foreach(cell, source->order_by)
	{
		const OrderColumn *column = lfirst(cell);

		add_order_key(map, source_column_position(map, column->name), column->descending);
	}
	if (source->loaded_at != NULL)
	{
		map->loaded_column = expression_position(map, source->loaded_at, "loaded_at");
		add_order_key(map, map->loaded_column, false);
	}
}

static void
add_source_columns(ColumnMap *map)
{
	const Source *source = map->source;
	ListCell *cell;

	add_key(map, source->key);
	foreach(cell, source->names)
	{
		const char *name = lfirst(cell);

		if (name_in(source->key, name) || add_source_column(map, name)->kind == COLUMN_SOURCE)
			continue;
		if (name_in(source->tracked, name) && name_in(source->named[OPTION_CHECK_COLS], name))
			refuse_missing_column(map->target, name, "check_cols");
		map->columns[--map->ncolumns] = (Column){0};
	}
	map->tracks = source->tracks;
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
		add_stored_column(map, attribute, COLUMN_DEPARTED);
		map->has_departed = true;
	}
	add_times(map, map->form.meta[META_VALID_FROM].typmod);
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
	add_times(map, -1);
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
			add_stored_column(map, attribute, COLUMN_SOURCE);
	}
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
