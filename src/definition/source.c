/*
 * source.c
 *	  A definition's source as it is now: its columns, and the options that refer to them.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_inherits.h"
#include "definition/names.h"
#include "definition/source.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* A part's own columns, before they are aligned with those of the others. */
typedef struct PartColumns
{
	List *names;
	List *values; /* an expression of each column's type */
} PartColumns;

static Oid
find_relation(const char *name)
{
	RangeVar *relation = relation_name_parse("source", name);
	Oid relid = RangeVarGetRelid(relation, NoLock, true);
	char kind = get_rel_relkind(relid);

	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("source %s does not exist", name),
			errhint(
				"Sources are kept by name. Create it, or call scd2.define with the right one."));
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
		kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("source %s cannot be read", name),
				errhint("Give a table, view, materialized view or foreign table."));
	return relid;
}

/* Resolves a list of relations under the current search path. */
char *
source_qualify(const char *list)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, list_parse("source", list))
	{
		char *name = relation_sql(find_relation(lfirst(cell)));

		if (name_in(names, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("source lists %s twice", name),
					errhint("List each relation once."));
		names = lappend(names, name);
	}
	return list_text(names);
}

/*
 * Locks all that a query reads. TRUNCATE empties a table for older snapshots too, so this must
 * come before the run's snapshot, or a prune could delete history.
 */
static void
lock_relations(Source *source, Query *query)
{
	List *relids;
	List *others;
	bool row_security;
	ListCell *cell;

	extract_query_dependencies((Node *) pg_rewrite_query(query), &relids, &others, &row_security);
	foreach(cell, relids)
	{
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		(void) find_all_inheritors(lfirst_oid(cell), AccessShareLock, NULL);
	}
	source->relations = list_concat_unique_oid(source->relations, relids);
}

static PartColumns
open_part(Source *source, const Definition *def, SourcePart *part)
{
	const char *select = def->option[OPTION_SOURCE_QUERY];
	PartColumns columns = {NIL, NIL};
	Query *query;
	ListCell *cell;

	if (select != NULL)
	{
		select = fragment_select("source_query", select);
		part->from = psprintf("(%s\n) source", select);
		query = fragment_analyze_select("source_query", select);
	}
	else
	{
		part->from = psprintf("%s source",
							  OidIsValid(part->relid) ? relation_sql(part->relid) : part->label);
		if (!OidIsValid(part->relid))
			(void) find_relation(part->label);
		query = query_analyze(psprintf("SELECT * FROM %s", part->from));
		part->relid = linitial_node(RangeTblEntry, query->rtable)->relid;
	}

	foreach(cell, query->targetList)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (name_in(columns.names, entry->resname))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("source_query has two columns named \"%s\"", entry->resname),
					errhint("Rename one with AS."));
		CheckAttributeType(entry->resname, exprType((Node *) entry->expr),
						   exprCollation((Node *) entry->expr), NIL, 0);
		columns.names = lappend(columns.names, pstrdup(entry->resname));
		columns.values = lappend(columns.values, copyObject(entry->expr));
	}
	lock_relations(source, query);
	return columns;
}

/* The type of a column across all parts, as UNION would resolve it. */
static ColumnType
common_type(const Source *source, const PartColumns *parts, const char *name)
{
	ColumnType common = {InvalidOid, -1, InvalidOid};
	List *values = NIL;

	for (int i = 0; i < source->nparts; i++)
	{
		int position = name_position(parts[i].names, name);
		Node *value;

		if (position < 0)
			continue;
		value = list_nth(parts[i].values, position);
		values = lappend(values, value);
		common.type = select_common_type(NULL, values, NULL, NULL);
		if (!OidIsValid(common.type) || !verify_common_type(common.type, values))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" is of type %s in source %s, but %s in another", name,
						   format_type_be(exprType(value)), source->parts[i].label,
						   format_type_be(exprType(linitial(values)))),
					errhint("List a view that casts the column in its place."));
		if (!OidIsValid(common.collation) || common.collation == DEFAULT_COLLATION_OID)
			common.collation = exprCollation(value);
	}

	common.typmod = select_common_typmod(NULL, values, common.type);
	/* The NULL of a part that lacks the column might break a domain's constraint. */
	if (list_length(values) < source->nparts)
		common.type = getBaseTypeAndTypmod(common.type, &common.typmod);
	return common;
}

static char *
aligned_from(const Source *source, const SourcePart *part, const PartColumns *columns,
			 const char *label_column)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, source->names)
	{
		const char *name = quote_identifier(lfirst(cell));
		ColumnType type = source->types[foreach_current_index(cell)];
		const char *value = name_in(columns->names, lfirst(cell)) ? name : "NULL";

		if (label_column != NULL && strcmp(lfirst(cell), label_column) == 0)
			value = quote_literal_cstr(part->label);
		items = lappend(items, psprintf("%s::%s%s AS %s", value, type_sql(type.type, type.typmod),
										collation_sql(type.type, type.collation), name));
	}
	return psprintf("(SELECT %s FROM %s) source", list_text(items), part->from);
}

static void
align_parts(Source *source, const Definition *def, const PartColumns *parts)
{
	char *label_column = def->source_is_labelled ? NULL : def->role[ROLE_SOURCE];
	ListCell *cell;

	for (int i = 0; i < source->nparts; i++)
	{
		foreach(cell, parts[i].names)
		{
			if (!name_in(source->names, lfirst(cell)))
				source->names = lappend(source->names, lfirst(cell));
		}
	}
	for (Role role = 0; role < NROLES; role++)
	{
		if (def->role[role] != NULL && name_in(source->names, def->role[role]) &&
			(role != ROLE_SOURCE || label_column != NULL))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("the source has a column \"%s\", which the target needs for bookkeeping",
						   def->role[role]),
					errhint("Choose another name with column_names => '{\"%s\": \"...\"}'.",
							role_names[role]));
	}

	source->types = palloc((list_length(source->names) + 1) * sizeof(ColumnType));
	foreach(cell, source->names)
		source->types[foreach_current_index(cell)] = common_type(source, parts, lfirst(cell));
	if (label_column != NULL)
	{
		source->types[list_length(source->names)] =
			(ColumnType){TEXTOID, -1, DEFAULT_COLLATION_OID};
		source->names = lappend(source->names, label_column);
	}

	for (int i = 0; i < source->nparts && (source->nparts > 1 || label_column != NULL); i++)
		source->parts[i].from = aligned_from(source, &source->parts[i], &parts[i], label_column);
}

static char *
find_column(const Source *source, Option option, const char *item)
{
	int position = name_match(item, source->names);
	Oid type;

	if (position < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("%s names column \"%s\", which the source does not have",
					   option_names[option], name_parse(item)),
				errhint("Its columns are: %s.", name_list_text(source->names)));

	type = source->types[position].type;
	if ((option == OPTION_KEY || option == OPTION_ORDER_BY) &&
		!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("%s column \"%s\" is of type %s, which has no order", option_names[option],
					   (char *) list_nth(source->names, position), format_type_be(type)),
				errhint("Cast it in a view or a source_query, to text or jsonb for example."));
	return list_nth(source->names, position);
}

/* With "lenient", a column that has left the source is passed over. */
static List *
find_columns(const Source *source, Definition *def, Option option, bool lenient)
{
	List *names = NIL;
	ListCell *cell;

	if (def->option[option] == NULL)
		return NIL;
	foreach(cell, list_parse(option_names[option], def->option[option]))
	{
		char *name;

		if (lenient && name_match(lfirst(cell), source->names) < 0)
			continue;
		name = find_column(source, option, lfirst(cell));
		if (name_in(names, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("%s names column \"%s\" twice", option_names[option], name),
					errhint("List each column once."));
		names = lappend(names, name);
	}
	if (!lenient)
		def->option[option] = name_list_text(names);
	return names;
}

static void
resolve_order_by(Source *source, Definition *def)
{
	List *items = NIL;
	ListCell *cell;

	if (def->option[OPTION_ORDER_BY] == NULL)
		return;
	foreach(cell, list_parse("order_by", def->option[OPTION_ORDER_BY]))
	{
		OrderColumn *column = palloc(sizeof(OrderColumn));

		column->name = find_column(source, OPTION_ORDER_BY,
								   order_item_parse(lfirst(cell), &column->descending));
		source->order_by = lappend(source->order_by, column);
		items = lappend(items, psprintf("%s%s", quote_identifier(column->name),
										column->descending ? " DESC" : ""));
	}
	def->option[OPTION_ORDER_BY] = list_text(items);
}

static Expression *
resolve_expression(const Source *source, Definition *def, Option option)
{
	const char *name = option_names[option];
	Expression *expression;

	if (def->option[option] == NULL)
		return NULL;
	expression = fragment_analyze(name, def->option[option], source->parts[0].from, source->names);
	def->option[option] = expression->column ? pstrdup(quote_identifier(expression->column))
											 : text_trim(def->option[option]);

	if (option == OPTION_DELETED_WHEN)
		fragment_require_boolean(name, expression);
	else if (!is_time_type(expression->type))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("%s \"%s\" is of type %s, not timestamptz, timestamp or date", name,
				   def->option[option], format_type_be(expression->type)),
			errhint("Give an expression that converts it, such as to_timestamp(ts_ms / 1000.0)."));
	return expression;
}

/* The columns that check_cols => '*' leaves out. */
static List *
bookkeeping_columns(const Source *source, const Definition *def)
{
	const Expression *expressions[] = {source->updated_at, source->loaded_at, source->deleted_when};
	List *names = list_copy(source->key);
	ListCell *cell;

	for (size_t i = 0; i < lengthof(expressions); i++)
	{
		if (expressions[i] != NULL)
			names = list_concat(names, expressions[i]->columns);
	}
	foreach(cell, source->order_by)
		names = lappend(names, ((OrderColumn *) lfirst(cell))->name);
	if (def->role[ROLE_SOURCE] != NULL)
		names = lappend(names, def->role[ROLE_SOURCE]);
	return names;
}

static void
resolve_tracked(Source *source, Definition *def)
{
	List *left_out = find_columns(source, def, OPTION_IGNORE_COLS, def->is_stored);
	List *candidates = source->names;
	ListCell *cell;

	source->tracks = def->option[OPTION_CHECK_COLS] != NULL;
	if (!source->tracks)
		return;
	if (strcmp(linitial(list_parse("check_cols", def->option[OPTION_CHECK_COLS])), "*") == 0 &&
		strchr(def->option[OPTION_CHECK_COLS], ',') == NULL)
	{
		def->option[OPTION_CHECK_COLS] = "*";
		left_out = list_concat(left_out, bookkeeping_columns(source, def));
	}
	else
		candidates = find_columns(source, def, OPTION_CHECK_COLS, def->is_stored);

	foreach(cell, candidates)
	{
		if (!name_in(left_out, lfirst(cell)))
			source->tracked = lappend(source->tracked, lfirst(cell));
	}
}

/*
 * Locks and describes the source, and leaves the options that name its columns in their usual
 * spelling. "relids", unless NIL, has a relation to read in place of each listed one.
 */
Source *
source_open_instead(Definition *def, List *relids)
{
	Source *source = palloc0(sizeof(Source));
	List *labels = def->option[OPTION_SOURCE] ? list_parse("source", def->option[OPTION_SOURCE])
											  : list_make1("source_query");
	PartColumns *columns = palloc(list_length(labels) * sizeof(PartColumns));

	source->nparts = list_length(labels);
	source->parts = palloc0(source->nparts * sizeof(SourcePart));
	for (int i = 0; i < source->nparts; i++)
	{
		source->parts[i].label = list_nth(labels, i);
		source->parts[i].relid = relids ? list_nth_oid(relids, i) : InvalidOid;
		columns[i] = open_part(source, def, &source->parts[i]);
	}
	align_parts(source, def, columns);

	source->key = find_columns(source, def, OPTION_KEY, false);
	resolve_order_by(source, def);
	source->updated_at = resolve_expression(source, def, OPTION_UPDATED_AT);
	source->loaded_at = resolve_expression(source, def, OPTION_LOADED_AT);
	source->deleted_when = resolve_expression(source, def, OPTION_DELETED_WHEN);
	resolve_tracked(source, def);
	return source;
}

Source *
source_open(Definition *def)
{
	return source_open_instead(def, NIL);
}
