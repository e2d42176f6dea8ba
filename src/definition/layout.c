/*
 * layout.c
 *	  Matches a source's columns with a target's, by name.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "definition/layout.h"
#include "definition/names.h"
#include "definition/target.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

/* updated_at, loaded_at */
#define MAX_EXPRESSION_COLUMNS 2

static Layout *
begin_layout(const Definition *def, const Source *source, Oid relid)
{
	Layout *layout = palloc0(sizeof(Layout));
	Relation relation = relation_open(relid, AccessShareLock);
	int room;

	layout->def = def;
	layout->source = source;
	layout->desc = CreateTupleDescCopyConstr(RelationGetDescr(relation));
	relation_close(relation, NoLock);

	room = layout->desc->natts + (source ? list_length(source->names) : 0) + MAX_EXPRESSION_COLUMNS;
	layout->columns = palloc0(room * sizeof(Column));
	layout->order = palloc0(
		((source ? list_length(source->order_by) : 0) + MAX_EXPRESSION_COLUMNS) * sizeof(OrderKey));
	layout->updated_column = -1;
	layout->loaded_column = -1;
	layout->relative_column = -1;
	layout->open_from = INSTANT_MAX;
	return layout;
}

/* A column that can be written, or NULL. A generated one is the target's own, whatever its name. */
static Form_pg_attribute
find_attribute(const Layout *layout, const char *name)
{
	for (int i = 0; i < layout->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(layout->desc, i);

		if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), name) == 0)
			return attribute->attgenerated && OidIsValid(layout->target) ? NULL : attribute;
	}
	return NULL;
}

static Column *
add_column(Layout *layout, const char *name, ColumnKind kind, ColumnType type)
{
	Column *column = &layout->columns[layout->ncolumns++];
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
add_stored_column(Layout *layout, Form_pg_attribute attribute, ColumnKind kind)
{
	ColumnType type = {attribute->atttypid, attribute->atttypmod, attribute->attcollation};
	Column *column = add_column(layout, NameStr(attribute->attname), kind, type);

	column->attnum = attribute->attnum;
	column->stored_sql = pstrdup(quote_identifier(column->name));
	return column;
}

static int
column_position(const Layout *layout, const char *name)
{
	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (strcmp(layout->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

static void
refuse_missing(const Layout *layout, const char *name, const char *purpose)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("target \"%s\" has no column \"%s\" for %s", get_rel_name(layout->target), name,
				   purpose),
			errhint("Add the column, or call scd2.define with the names that the target has."));
}

/* A source column that the target lacks is a helper, unless a run would add it. */
static Column *
add_source_column(Layout *layout, const char *name)
{
	const Source *source = layout->source;
	const char *label_column = layout->def->role[ROLE_SOURCE];
	Form_pg_attribute attribute = find_attribute(layout, name);
	bool will_add = layout->def->on_schema_change == SCHEMA_CHANGE_APPEND &&
					get_attnum(layout->target, name) == InvalidAttrNumber;
	ColumnType type = source->types[name_position(source->names, name)];
	Column *column;

	if (attribute != NULL)
		column = add_stored_column(layout, attribute, COLUMN_SOURCE);
	else
		column = add_column(layout, name, will_add ? COLUMN_SOURCE : COLUMN_HELPER, type);

	/* A preview shows the values that a run would make room for. */
	if (layout->def->on_schema_change == SCHEMA_CHANGE_APPEND && type.type == column->type.type &&
		!type_holds(column->type, type))
		column->type.typmod = type.typmod;
	column->source_sql = pstrdup(quote_identifier(name));
	column->tracked = column->kind == COLUMN_SOURCE && name_in(source->tracked, name);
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
add_key(Layout *layout, List *key)
{
	ListCell *cell;

	layout->key_is_bytes = true;
	foreach(cell, key)
	{
		Form_pg_attribute attribute = find_attribute(layout, lfirst(cell));
		Column *column;

		if (attribute == NULL)
			refuse_missing(layout, lfirst(cell), "the key");
		column = add_stored_column(layout, attribute, COLUMN_SOURCE);
		column->source_sql = column->stored_sql;
		layout->key_is_bytes &= equal_means_same_bytes(column);
	}
	layout->nkeys = layout->ncolumns;
}

static bool
role_accepts(const Layout *layout, Role role, Oid type)
{
	bool is_text = type == TEXTOID || type == VARCHAROID || type == BPCHAROID;

	switch (role)
	{
		case ROLE_VALID_TO:
			return type == layout->role[ROLE_VALID_FROM].type;
		case ROLE_IS_DELETED:
		case ROLE_IS_CURRENT:
			return type == BOOLOID || is_text;
		case ROLE_SCD_ID:
			return type == UUIDOID || is_text;
		default:
			return is_time_type(type);
	}
}

static void
find_roles(Layout *layout)
{
	static const char *const wanted[] = {"timestamptz, timestamp or date",
										 "that of valid_from",
										 "boolean or text",
										 "boolean or text",
										 "text or uuid",
										 "timestamptz, timestamp or date"};
	const Definition *def = layout->def;
	const char *current = def->option[OPTION_VALID_TO_CURRENT];
	Oid type;

	for (Role role = 0; role < ROLE_SOURCE; role++)
	{
		RoleColumn *column = &layout->role[role];
		Form_pg_attribute attribute;

		if (def->role[role] == NULL)
			continue;
		attribute = find_attribute(layout, def->role[role]);
		if (attribute == NULL)
			refuse_missing(layout, def->role[role], role_names[role]);
		column->attnum = attribute->attnum;
		column->typmod = attribute->atttypmod;
		column->type = getBaseTypeAndTypmod(attribute->atttypid, &column->typmod);
		if (!role_accepts(layout, role, column->type))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of target \"%s\" is of type %s", def->role[role],
						   get_rel_name(layout->target), format_type_be(column->type)),
					errhint("The type of %s must be %s.", role_names[role], wanted[role]));
	}

	type = layout->role[ROLE_VALID_FROM].type;
	layout->calendar = calendar_create(type, def->grain, def->zone);
	if (current != NULL)
		layout->open_from = layout_round(
			layout, ROLE_VALID_TO, instant_parse(current, type, def->zone, "valid_to_current"));
}

/* An instant as the column of a role would store it. */
Instant
layout_round(const Layout *layout, Role role, Instant at)
{
	const RoleColumn *column = &layout->role[role];

	if (column->type == DATEOID)
		return instant_from_datum(DATEOID, instant_to_datum(DATEOID, at));
	return DatumGetTimestamp(
		DirectFunctionCall2(timestamp_scale, TimestampGetDatum(at), Int32GetDatum(column->typmod)));
}

static int
source_column_position(Layout *layout, const char *name)
{
	if (column_position(layout, name) < 0)
		add_source_column(layout, name);
	return column_position(layout, name);
}

static int
expression_position(Layout *layout, const Expression *expression, const char *option)
{
	ColumnType type = {expression->type, -1, InvalidOid};
	int position = expression->column ? source_column_position(layout, expression->column) : -1;

	if (position >= 0 && is_time_type(getBaseType(layout->columns[position].type.type)))
		return position;
	add_column(layout, psprintf("(%s)", option), COLUMN_HELPER, type)->source_sql = expression->sql;
	return layout->ncolumns - 1;
}

static void
add_order_key(Layout *layout, int position, bool descending)
{
	OrderKey *key = &layout->order[layout->norder++];
	const Column *column = &layout->columns[position];

	key->column = position;
	key->descending = descending;
	key->sort.ssup_cxt = CurrentMemoryContext;
	key->sort.ssup_collation = column->type.collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(column->type.type, TYPECACHE_LT_OPR)->lt_opr,
									 &key->sort);
}

/* Where the timestamp strategy finds the stored value of an updated_at that is no stored column. */
static char *
stored_updated_at_sql(const Layout *layout)
{
	const Expression *updated_at = layout->source->updated_at;
	ListCell *cell;

	if (layout->role[ROLE_UPDATED_AT].attnum != InvalidAttrNumber)
		return pstrdup(role_sql(layout, ROLE_UPDATED_AT));
	foreach(cell, updated_at->columns)
	{
		if (find_attribute(layout, lfirst(cell)) == NULL)
			return NULL;
	}
	return updated_at->sql;
}

static void
add_times(Layout *layout, int32 typmod)
{
	const Source *source = layout->source;
	const Expression *updated_at = source->updated_at;
	Oid type = layout->calendar->type;
	ListCell *cell;

	if (updated_at != NULL)
	{
		layout->time_is_cast =
			updated_at->type != type ||
			(typmod >= 0 && (updated_at->typmod < 0 || updated_at->typmod > typmod));
		layout->time_sql = layout->time_is_cast
							   ? psprintf("%s::%s", updated_at->sql, type_sql(type, typmod))
							   : updated_at->sql;
	}
	/* All the rows of a day are cast to its start, and a range within the day must find them. */
	if (layout->time_is_cast && type == DATEOID)
		layout->calendar->grain = Max(layout->calendar->grain, GRAIN_DAY);
	if (updated_at != NULL && (layout->time_is_cast || reads_current_state(layout->def)))
	{
		Column *column;

		layout->updated_column = expression_position(layout, updated_at, "updated_at");
		column = &layout->columns[layout->updated_column];
		if (column->stored_sql == NULL && layout->def->strategy == STRATEGY_TIMESTAMP)
			column->stored_sql = stored_updated_at_sql(layout);

		/* The cast may give two times one instant. */
		if (layout->time_is_cast)
			add_order_key(layout, layout->updated_column, false);
	}

	if (layout->def->strategy == STRATEGY_DUMPS && updated_at != NULL && updated_at->column != NULL)
	{
		int position = column_position(layout, updated_at->column);

		if (position >= layout->nkeys && layout->columns[position].type.type == type &&
			!layout->columns[position].tracked)
			layout->relative_column = position;
	}

	foreach(cell, source->order_by)
	{
		const OrderColumn *column = lfirst(cell);

		add_order_key(layout, source_column_position(layout, column->name), column->descending);
	}
	if (source->loaded_at != NULL)
	{
		layout->loaded_column = expression_position(layout, source->loaded_at, "loaded_at");
		add_order_key(layout, layout->loaded_column, false);
	}
}

static void
add_source_columns(Layout *layout)
{
	const Source *source = layout->source;
	const Definition *def = layout->def;
	ListCell *cell;

	add_key(layout, source->key);
	foreach(cell, source->names)
	{
		const char *name = lfirst(cell);

		if (name_in(source->key, name) || add_source_column(layout, name)->kind == COLUMN_SOURCE)
			continue;
		if (name_in(source->tracked, name) && strcmp(def->option[OPTION_CHECK_COLS], "*") != 0)
			refuse_missing(layout, name, "check_cols");
		layout->columns[--layout->ncolumns] = (Column){0};
	}
	layout->tracks = source->tracks;
}

/* "known_columns" are those that the source has ever had. */
Layout *
layout_for_run(const Definition *def, const Source *source, Oid target, List *known_columns)
{
	Layout *layout = begin_layout(def, source, target);
	ListCell *cell;

	layout->target = target;
	find_roles(layout);
	add_source_columns(layout);

	foreach(cell, known_columns)
	{
		Form_pg_attribute attribute = find_attribute(layout, lfirst(cell));

		if (attribute == NULL || name_in(source->names, lfirst(cell)) ||
			is_role_column(def, lfirst(cell)))
			continue;
		add_stored_column(layout, attribute, COLUMN_DEPARTED);
		layout->has_departed = true;
	}
	add_times(layout, layout->role[ROLE_VALID_FROM].typmod);
	return layout;
}

/* For chains with no target, whose rows have the type of the one source relation. */
Layout *
layout_for_source(const Definition *def, const Source *source)
{
	Layout *layout = begin_layout(def, source, source->parts[0].relid);

	layout->calendar = calendar_create(TIMESTAMPTZOID, def->grain, def->zone);
	add_source_columns(layout);
	add_times(layout, -1);
	return layout;
}

/* The key and the given columns of a target, whose source may be gone. */
Layout *
layout_for_target(const Definition *def, Oid target, List *columns)
{
	Layout *layout = begin_layout(def, NULL, target);
	List *key = NIL;
	ListCell *cell;

	layout->target = target;
	find_roles(layout);
	foreach(cell, list_parse("key", def->option[OPTION_KEY]))
		key = lappend(key, name_parse(lfirst(cell)));
	add_key(layout, key);

	foreach(cell, columns)
	{
		Form_pg_attribute attribute = find_attribute(layout, lfirst(cell));

		if (attribute != NULL && !name_in(key, lfirst(cell)))
			add_stored_column(layout, attribute, COLUMN_SOURCE);
	}
	return layout;
}

/*
 * Opens the relation whose rows a layout describes. Its lock keeps other sessions from altering it,
 * but not a function that the definition's SQL has called.
 */
Relation
layout_open_relation(const Layout *layout)
{
	Relation relation = relation_open(get_typ_typrelid(layout->desc->tdtypeid), AccessShareLock);
	TupleDesc desc = RelationGetDescr(relation);
	bool is_same = desc->natts == layout->desc->natts;

	for (int i = 0; is_same && i < desc->natts; i++)
		is_same = TupleDescAttr(desc, i)->atttypid == TupleDescAttr(layout->desc, i)->atttypid;
	if (!is_same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the columns of \"%s\" were changed during the run",
					   RelationGetRelationName(relation)),
				errhint("A function that the definition's SQL calls must not alter it."));
	return relation;
}

List *
layout_key_names(const Layout *layout)
{
	List *names = NIL;

	for (int i = 0; i < layout->nkeys; i++)
		names = lappend(names, layout->columns[i].name);
	return names;
}

/* The names of the target's columns that are not for bookkeeping. */
List *
layout_other_columns(const Layout *layout)
{
	List *names = NIL;

	for (int i = 0; i < layout->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout->desc, i);
		bool is_wanted = !column->attisdropped;

		for (Role role = 0; role < NROLES; role++)
			is_wanted &= layout->role[role].attnum != column->attnum;
		if (is_wanted)
			names = lappend(names, NameStr(column->attname));
	}
	return names;
}

/* A FROM item named "source" that has the key's columns and nothing else. */
char *
layout_key_from(const Layout *layout)
{
	List *items = NIL;

	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = &layout->columns[i];

		items = lappend(items, psprintf("NULL::%s%s AS %s",
										type_sql(column->type.type, column->type.typmod),
										collation_sql(column->type.type, column->type.collation),
										column->stored_sql));
	}
	return psprintf("(SELECT %s) source", list_text(items));
}

const char *
role_sql(const Layout *layout, Role role)
{
	return quote_identifier(layout->def->role[role]);
}

/* The condition for versions that are open or end at "since" or later. It prunes partitions. */
char *
stored_since_sql(const Layout *layout, Instant since, const char *alias)
{
	const char *valid_to = psprintf("%s.%s", alias, role_sql(layout, ROLE_VALID_TO));

	if (since == INSTANT_MIN)
		return "true";
	return psprintf("(%s OPERATOR(pg_catalog.>=) %s OR %s IS NULL)", valid_to,
					instant_sql(layout->calendar->type, Min(since, layout->open_from)), valid_to);
}

/* The condition for marker rows. */
char *
marker_sql(const Layout *layout)
{
	if (layout->role[ROLE_IS_DELETED].attnum == InvalidAttrNumber)
		return "false";
	return psprintf("(%s::boolean IS TRUE)", role_sql(layout, ROLE_IS_DELETED));
}
