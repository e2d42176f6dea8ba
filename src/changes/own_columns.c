/*
 * own_columns.c
 *	  The values that a target gives to columns itself: defaults, and virtual generated columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "base/compat.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "changes/own_columns.h"
#include "changes/row_builder.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

struct OwnColumns
{
	List *attnums;
	List *states;
	ExprContext *context;
	TupleTableSlot *slot; /* the row, if the expressions read it */
};

/* As in the rewriter, a domain is asked even for the NULL of a column without a default. */
static Expr *
default_expression(Relation table, Form_pg_attribute column)
{
	Node *expression = build_column_default(table, column->attnum);

	if (expression == NULL && get_typtype(column->atttypid) == TYPTYPE_DOMAIN)
		expression = coerce_to_domain(
			(Node *) makeNullConst(getBaseType(column->atttypid), -1, column->attcollation),
			InvalidOid, -1, column->atttypid, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1, false);
	return (Expr *) expression;
}

/* What an INSERT of the written columns would evaluate for the others, and for which. */
static List *
default_expressions(const ColumnMap *map, List *written, List **attnums)
{
	Relation table = table_open(map->target, AccessShareLock);
	List *expressions = NIL;

	*attnums = NIL;
	for (int i = 0; i < map->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->desc, i);
		Expr *expression;

		if (column->attisdropped || column->attgenerated || list_member_int(written, i + 1))
			continue;
		expression = default_expression(table, column);
		if (expression == NULL)
			continue;
		expressions = lappend(expressions, expression);
		*attnums = lappend_int(*attnums, i + 1);
	}
	table_close(table, NoLock);
	return expressions;
}

static Node *
defaults_of_new_versions(const ColumnMap *map)
{
	List *attnums;

	return (Node *) default_expressions(map, written_columns(map, CHANGE_INSERT), &attnums);
}

/* Those in C, such as nextval() and uuid_generate_v4(), are taken to run no queries. */
static bool
is_volatile_routine(Oid function, void *unused)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	result = form->provolatile == PROVOLATILE_VOLATILE && form->prolang != INTERNALlanguageId &&
			 form->prolang != ClanguageId;
	ReleaseSysCache(tuple);
	return result;
}

static bool
calls_volatile_routine(Node *node, void *unused)
{
	return node != NULL && (check_functions_in_node(node, is_volatile_routine, NULL) ||
							expression_tree_walker(node, calls_volatile_routine, NULL));
}

/* Whether a new version's defaults could look for the rows inserted before it. */
bool
defaults_may_read_tables(const ColumnMap *map)
{
	return calls_volatile_routine(defaults_of_new_versions(map), NULL);
}

/* Whether new versions get other defaults if they come in another order, as with an identity. */
bool
defaults_depend_on_order(const ColumnMap *map)
{
	return contain_volatile_functions(defaults_of_new_versions(map));
}

static OwnColumns *
compile(List *attnums, List *expressions)
{
	OwnColumns *own;
	ListCell *cell;

	if (attnums == NIL)
		return NULL;
	own = palloc0(sizeof(OwnColumns));
	own->attnums = attnums;
	own->context = CreateStandaloneExprContext();
	foreach(cell, expressions)
		own->states = lappend(own->states, ExecInitExpr(expression_planner(lfirst(cell)), NULL));
	return own;
}

/* The defaults and identities of the columns that are not among the written attnums. */
OwnColumns *
own_defaults(const ColumnMap *map, List *written)
{
	List *attnums;
	List *expressions = default_expressions(map, written, &attnums);

	return compile(attnums, expressions);
}

/* The generated columns that no row stores, and that only a query would compute. */
OwnColumns *
own_virtual_columns(const ColumnMap *map)
{
	Relation table = table_open(map->target, AccessShareLock);
	List *attnums = NIL;
	List *expressions = NIL;
	OwnColumns *own;

	for (int i = 0; i < map->desc->natts; i++)
	{
		if (!compat_is_virtual(TupleDescAttr(map->desc, i)))
			continue;
		attnums = lappend_int(attnums, i + 1);
		expressions = lappend(expressions, build_column_default(table, i + 1));
	}
	table_close(table, NoLock);

	own = compile(attnums, expressions);
	if (own != NULL)
	{
		own->slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(map->desc), &TTSOpsVirtual);
		own->slot->tts_tableOid = map->target;
		own->context->ecxt_scantuple = own->slot;
	}
	return own;
}

/* Sets those columns of a row. Their values last until the next call. */
void
own_columns_fill(OwnColumns *own, RowValues row)
{
	ListCell *attnum;
	ListCell *state;

	if (own == NULL)
		return;
	ResetExprContext(own->context);
	if (own->slot != NULL)
	{
		int natts = own->slot->tts_tupleDescriptor->natts;

		ExecClearTuple(own->slot);
		memcpy(own->slot->tts_values, row.values, natts * sizeof(Datum));
		memcpy(own->slot->tts_isnull, row.nulls, natts * sizeof(bool));
		ExecStoreVirtualTuple(own->slot);
	}
	forboth(attnum, own->attnums, state, own->states)
		row.values[lfirst_int(attnum) - 1] = ExecEvalExprSwitchContext(
			lfirst(state), own->context, &row.nulls[lfirst_int(attnum) - 1]);
}
