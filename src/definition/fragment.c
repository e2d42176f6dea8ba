/*
 * fragment.c
 *	  Vetting the pieces of SQL that users supply.
 *
 * Each fragment is parsed alone before it joins a query, so that it cannot reach out of its
 * parentheses. A newline goes before the closing one, in case the fragment ends in a comment.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_type_d.h"
#include "definition/fragment.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

typedef struct Fragment
{
	const char *option;
	const char *text;
	const char *hint;
} Fragment;

/* Restates an error of the parser as one about the option. */
static void
rethrow_about(const Fragment *fragment, MemoryContext context)
{
	ErrorData *error;
	int category = ERRCODE_TO_CATEGORY(geterrcode());

	MemoryContextSwitchTo(context);
	if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
		category != ERRCODE_FEATURE_NOT_SUPPORTED && category != ERRCODE_DATA_EXCEPTION)
		PG_RE_THROW();
	error = CopyErrorData();
	FlushErrorState();
	error->message = psprintf("%s is not valid: %s", fragment->option, error->message);
	if (error->detail == NULL)
		error->detail = psprintf("Its text is: %s", fragment->text);
	if (error->hint == NULL)
		error->hint = pstrdup(fragment->hint);
	error->cursorpos = 0;
	error->internalpos = 0;
	error->internalquery = NULL;
	ReThrowError(error);
}

/* Parses "sql" in the given mode, or analyzes it. */
static void *
read_sql(const Fragment *fragment, const char *sql, RawParseMode mode, bool analyze)
{
	MemoryContext context = CurrentMemoryContext;
	void *volatile result = NULL;

	PG_TRY();
	{
		result = analyze ? (void *) query_analyze(sql) : (void *) raw_parser(sql, mode);
	}
	PG_CATCH();
	{
		rethrow_about(fragment, context);
	}
	PG_END_TRY();
	return result;
}

static const char *const select_hint = "Give a single SELECT that neither writes nor locks rows.";

static void
refuse_select(const char *option, const char *text)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("%s is not one read-only SELECT", option),
			errdetail("Its text is: %s", text), errhint("%s", select_hint));
}

/* Checks the syntax of a query, and returns it without any final semicolon. */
char *
fragment_select(const char *option, const char *text)
{
	Fragment fragment = {option, text, select_hint};
	List *statements = read_sql(&fragment, text, RAW_PARSE_DEFAULT, false);
	RawStmt *statement;

	if (list_length(statements) != 1)
		refuse_select(option, text);
	statement = linitial_node(RawStmt, statements);
	if (!IsA(statement->stmt, SelectStmt))
		refuse_select(option, text);
	if (statement->stmt_len > 0)
		return text_trim(pnstrdup(text, statement->stmt_location + statement->stmt_len));
	return text_trim(text);
}

static bool
locks_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return ((Query *) node)->rowMarks != NIL ||
			   query_tree_walker((Query *) node, locks_rows, context, 0);
	return expression_tree_walker(node, locks_rows, context);
}

/* Analyzes a result of fragment_select() as a subquery, where INTO and writing CTEs are errors. */
Query *
fragment_analyze_select(const char *option, const char *select)
{
	Fragment fragment = {option, select, select_hint};
	Query *query = read_sql(&fragment, psprintf("SELECT * FROM (%s\n) source", select),
							RAW_PARSE_DEFAULT, true);

	if (locks_rows((Node *) query, NULL))
		refuse_select(option, select);
	return query;
}

/* Checks the syntax of an expression, and returns it in parentheses. */
static char *
fragment_expression(const char *option, const char *text)
{
	Fragment fragment = {option, text, "Give a column or one SQL expression."};
	List *statements = read_sql(&fragment, text, RAW_PARSE_PLPGSQL_EXPR, false);
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);

	/* This mode takes all that may follow SELECT. */
	if (list_length(select->targetList) != 1 ||
		linitial_node(ResTarget, select->targetList)->name != NULL || select->distinctClause ||
		select->fromClause || select->whereClause || select->groupClause || select->havingClause ||
		select->windowClause || select->sortClause || select->limitCount || select->limitOffset ||
		select->lockingClause)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("%s is not one expression", option),
				errdetail("Its text is: %s", text), errhint("%s", fragment.hint));
	return psprintf("(%s\n)", text);
}

/* Analyzes an expression over a FROM item, whose columns have the given names. */
Expression *
fragment_analyze(const char *option, const char *text, const char *from, List *names)
{
	Fragment fragment = {option, text, psprintf("It can use: %s.", name_list_text(names))};
	Expression *expression = palloc0(sizeof(Expression));
	int named = name_match(text_trim(text), names);
	List *visible;
	Query *query;
	Node *node;
	ListCell *cell;

	expression->sql =
		fragment_expression(option, named < 0 ? text : quote_identifier(list_nth(names, named)));

	/* In WHERE, aggregates, window functions and sets are errors. */
	query = read_sql(
		&fragment,
		psprintf("SELECT %s FROM %s WHERE %s IS NULL", expression->sql, from, expression->sql),
		RAW_PARSE_DEFAULT, true);
	if (list_length(query->targetList) != 1 || locks_rows((Node *) query, NULL))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("%s is not one read-only expression", option),
				errdetail("Its text is: %s", text), errhint("%s", fragment.hint));

	node = (Node *) linitial_node(TargetEntry, query->targetList)->expr;
	expression->typmod = exprTypmod(node);
	expression->type = getBaseTypeAndTypmod(exprType(node), &expression->typmod);

	visible = linitial_node(RangeTblEntry, query->rtable)->eref->colnames;
	/* Unlike pull_varattnos(), this looks into subqueries. */
	foreach(cell, pull_vars_of_level(node, 0))
	{
		AttrNumber attnum = lfirst_node(Var, cell)->varattno;

		expression->reads_whole_row |= attnum == InvalidAttrNumber;
		expression->reads_system_column |= attnum < 0;
		if (attnum > 0)
			expression->columns =
				list_append_unique_ptr(expression->columns, strVal(list_nth(visible, attnum - 1)));
	}
	if (IsA(node, Var) && expression->columns != NIL)
		expression->column = linitial(expression->columns);
	return expression;
}

/* For an expression over the key, which must mean the same on a source row and on a stored one. */
Expression *
fragment_analyze_key(const char *option, const char *text, const char *from, List *names)
{
	Expression *expression = fragment_analyze(option, text, from, names);

	if (expression->reads_whole_row)
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("%s refers to the whole row", option), errdetail("Its text is: %s", text),
				errhint("It can use: %s.", name_list_text(names)));
	return expression;
}

/* Refuses an expression that is no condition. */
void
fragment_require_boolean(const char *option, const Expression *expression)
{
	if (expression->type != BOOLOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s is of type %s, not boolean", option, format_type_be(expression->type)),
				errhint("Give a condition, such as $$status = 'x'$$."));
}

static bool
find_mentions(Node *node, void *names)
{
	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef) && IsA(llast(((ColumnRef *) node)->fields), String))
		*(List **) names = lappend(*(List **) names, strVal(llast(((ColumnRef *) node)->fields)));
	return raw_expression_tree_walker(node, find_mentions, names);
}

/*
 * The names that a vetted expression uses as columns. It goes by the syntax alone, so it needs
 * neither the source nor any privilege.
 */
List *
fragment_mentions(const char *text)
{
	List *names = NIL;

	find_mentions(linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt, &names);
	return names;
}
