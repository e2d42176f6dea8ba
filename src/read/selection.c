/*
 * selection.c
 *	  Plans to select the columns of a map from the source or the target.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "read/plain_scan.h"
#include "read/selection.h"
#include "utils/builtins.h"

/* The text from which plan_selection() starts. */
char *
selection_sql(const ColumnMap *map, bool stored, List *more, const char *from, const char *where)
{
	List *items = NIL;

	for (int i = 0; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];
		char *item = stored ? column->stored_sql : column->source_sql;

		if (!stored && column->exact_sql != NULL)
			item = column->exact_sql;
		items = lappend(items, item ? item : "NULL");
	}
	return psprintf("SELECT %s FROM %s WHERE %s", list_text(list_concat(items, more)), from, where);
}

/* Plans to select the map's columns, in their types, and then some more. */
Selection
plan_selection(const ColumnMap *map, bool stored, List *more, const char *from, const char *where)
{
	ParseState *parse = make_parsestate(NULL);
	char *sql = selection_sql(map, stored, more, from, where);
	Query *query = query_analyze(sql);
	PlannedStmt *plan;

	/* A cast in SQL would cut a long string short, where an assignment refuses it. */
	for (int i = 0; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];
		TargetEntry *entry = list_nth_node(TargetEntry, query->targetList, i);
		Node *value = (Node *) entry->expr;

		if ((stored ? column->stored_sql : column->source_sql) == NULL)
			value = (Node *) makeNullConst(column->type.type, -1, column->type.collation);
		else if (!stored || column->attnum == InvalidAttrNumber)
			value = coerce_to_target_type(parse, value, exprType(value), column->type.type,
										  column->type.typmod, COERCION_ASSIGNMENT,
										  COERCE_IMPLICIT_CAST, -1);
		if (value == NULL)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" is of type %s, which cannot be stored as %s",
						   column->name, format_type_be(exprType((Node *) entry->expr)),
						   format_type_be(column->type.type)),
					errhint("Cast it in a view or a source_query."));
		if (value != (Node *) entry->expr)
			assign_expr_collations(parse, value);
		entry->expr = (Expr *) value;
	}
	plan = query_plan(query, sql);
	if (plan_only_fetches(plan->planTree))
		plan->jitFlags = PGJIT_NONE;
	return (Selection){sql, plan};
}
