/*
 * source.c
 *	  Locks a definition's source, and finds its columns as they are now.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_inherits.h"
#include "definition/blank_rows.h"
#include "definition/source.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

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

/*
 * Locks all that a query reads. TRUNCATE empties a table for older snapshots too, so this must
 * come before the run's snapshot, or a prune could delete history.
 */
static void
lock_relations(Source *source, SourcePart *part, Query *query)
{
	List *relids;
	List *others;
	bool row_security;
	ListCell *cell;

	extract_query_dependencies((Node *) pg_rewrite_query(query), &relids, &others, &row_security);
	foreach(cell, relids)
	{
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		part->is_remote |= relation_is_remote(lfirst_oid(cell));
		(void) find_all_inheritors(lfirst_oid(cell), AccessShareLock, NULL);
	}
	source->relations = list_concat_unique_oid(source->relations, relids);
}

static void
suggest_cast(void *arg)
{
	errhint("Cast the column in the source to a type that a table can hold, or leave it out.");
}

static void
require_storable(const TargetEntry *entry)
{
	ErrorContextCallback callback = {error_context_stack, suggest_cast, NULL};

	error_context_stack = &callback;
	CheckAttributeType(entry->resname, exprType((Node *) entry->expr),
					   exprCollation((Node *) entry->expr), NIL, 0);
	error_context_stack = callback.previous;
}

static PartColumns
open_part(Source *source, SourcePart *part)
{
	PartColumns columns = {NIL, NIL};
	Query *query;
	ListCell *cell;

	if (part->select != NULL)
	{
		part->select = fragment_select("source_query", part->select);
		part->from = psprintf("(%s\n) source", part->select);
		query = fragment_analyze_select("source_query", part->select);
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
		require_storable(entry);
		columns.names = lappend(columns.names, pstrdup(entry->resname));
		columns.values = lappend(columns.values, copyObject(entry->expr));
	}
	lock_relations(source, part, query);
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

/* A part's own value of a column, which the common type may be unable to hold; or NULL in SQL. */
static const char *
part_value_sql(const SourcePart *part, const PartColumns *columns, const char *name,
			   ColumnType common)
{
	int position = name_position(columns->names, name);
	const Node *value;
	char *exact;

	if (position < 0)
		return "NULL";
	value = list_nth(columns->values, position);
	exact = exact_value_sql(name, (ColumnType){exprType(value), exprTypmod(value), InvalidOid},
							common, part->label);
	return exact ? exact : quote_identifier(name);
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
		const char *value = part_value_sql(part, columns, lfirst(cell), type);

		if (label_column != NULL && strcmp(lfirst(cell), label_column) == 0)
			value = quote_literal_cstr(part->label);
		items = lappend(items, psprintf("%s::%s%s AS %s", value, type_sql(type.type, type.typmod),
										collation_sql(type.type, type.collation), name));
	}
	return psprintf("(SELECT %s FROM %s) source", list_text(items), part->from);
}

static void
refuse_meta_names(const Definition *def, List *names, bool of_label)
{
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		if (def->meta[meta] != NULL && (meta == META_SOURCE) == of_label &&
			name_in(names, def->meta[meta]))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("the source has a column \"%s\", which the target needs for bookkeeping",
						   def->meta[meta]),
					errhint("Choose another name with column_names => '{\"%s\": \"...\"}'.",
							meta_names[meta]));
	}
}

static void
align_parts(Source *source, const Definition *def, const PartColumns *parts)
{
	char *label_column = def->source_is_labelled ? NULL : def->meta[META_SOURCE];
	ListCell *cell;

	for (int i = 0; i < source->nparts; i++)
	{
		foreach(cell, parts[i].names)
		{
			if (!name_in(source->names, lfirst(cell)))
				source->names = lappend(source->names, lfirst(cell));
		}
	}
	source->types = palloc((list_length(source->names) + 1) * sizeof(ColumnType));
	foreach(cell, source->names)
		source->types[foreach_current_index(cell)] = common_type(source, parts, lfirst(cell));
	if (label_column != NULL)
	{
		refuse_meta_names(def, source->names, true);
		source->types[list_length(source->names)] =
			(ColumnType){TEXTOID, -1, DEFAULT_COLLATION_OID};
		source->names = lappend(source->names, label_column);
	}

	for (int i = 0; i < source->nparts && (source->nparts > 1 || label_column != NULL); i++)
		source->parts[i].from = aligned_from(source, &source->parts[i], &parts[i], label_column);
}

/*
 * Locks and describes the source. "relids", unless NIL, has a relation to read in place of each
 * part, and "selects" then has a query of that relation, or NULL.
 */
Source *
source_open_instead(const Definition *def, List *relids, List *selects)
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
		source->parts[i].select = relids ? list_nth(selects, i) : def->option[OPTION_SOURCE_QUERY];
		columns[i] = open_part(source, &source->parts[i]);
	}
	align_parts(source, def, columns);

	source_resolve_options(source, def);
	refuse_meta_names(def, source->stored_names, false);
	if (def->strategy->has_blank_rows)
		source_skip_blank_rows(source, def);
	return source;
}

/* Locks and describes a definition's source. */
Source *
source_open(const Definition *def)
{
	return source_open_instead(def, NIL, NIL);
}
