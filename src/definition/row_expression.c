/*
 * row_expression.c
 *	  A user's expression, evaluated over the values of one row.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "base/query.h"
#include "definition/row_expression.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"

static bool
reads_whole_row(Expr *expr)
{
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) expr, 1, &columns);
	return bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns);
}

/* Prepares vetted SQL over a map's first so many columns. "option" is for an error. */
RowExpression *
row_expression_create(const ColumnMap *map, int count, const char *option, const char *sql)
{
	Query *query = query_analyze(psprintf("SELECT %s FROM %s", sql, column_map_from(map, count)));
	RowExpression *expression = palloc(sizeof(RowExpression));
	TupleDesc desc = CreateTemplateTupleDesc(count);

	expression->expr = linitial_node(TargetEntry, query->targetList)->expr;
	if (query->hasSubLinks || reads_whole_row(expression->expr))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot have a subquery%s", option,
					   query->hasSubLinks ? "" : " or refer to the whole row"),
				errhint("Give an expression over %s.",
						count == map->nkeys ? "the key's columns"
											: "single columns, and do any lookup in a view"));

	for (int i = 0; i < count; i++)
		TupleDescInitEntry(desc, i + 1, NULL, map->columns[i].type.type,
						   map->columns[i].type.typmod, 0);
	expression->state = ExecPrepareExpr(expression->expr, CreateExecutorState());
	expression->context = CreateStandaloneExprContext();
	expression->context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	return expression;
}

/* The value for a row in the order of the map. It is allocated in the current memory context. */
Datum
row_expression_evaluate(const RowExpression *expression, const Datum *values, const bool *nulls,
						bool *is_null)
{
	TupleTableSlot *slot = ExecClearTuple(expression->context->ecxt_scantuple);
	int count = slot->tts_tupleDescriptor->natts;

	memcpy(slot->tts_values, values, count * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, count * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	return ExecEvalExpr(expression->state, expression->context, is_null);
}
