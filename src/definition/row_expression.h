/*
 * row_expression.h
 *	  A user's expression, evaluated over the values of one row.
 */
#ifndef SCD2_ROW_EXPRESSION_H
#define SCD2_ROW_EXPRESSION_H

#include "definition/column_map.h"
#include "nodes/execnodes.h"

typedef struct RowExpression
{
	Expr *expr;
	ExprState *state;
	ExprContext *context;
} RowExpression;

extern RowExpression *row_expression_create(const ColumnMap *map, int count, const char *option,
											const char *sql);
extern Datum row_expression_evaluate(const RowExpression *expression, const Datum *values,
									 const bool *nulls, bool *is_null);

#endif
