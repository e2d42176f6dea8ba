/*
 * source_shape.c
 *	  Tells whether a source's old rows can change although nobody has corrected them.
 */
#include "postgres.h"

#include "access/transam.h"
#include "base/query.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "slices/shortcuts.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/*
 * Most stable functions of the server depend only on settings, and those are fixed. A context that
 * is not NULL distrusts all of users' functions, since even an immutable one can be replaced.
 */
static bool
function_drifts(Oid function, void *context)
{
	char volatility = func_volatile(function);

	if (function >= FirstNormalObjectId)
		return volatility != PROVOLATILE_IMMUTABLE || context != NULL;
	return volatility == PROVOLATILE_VOLATILE || function == F_NOW ||
		   function == F_TRANSACTION_TIMESTAMP || function == F_STATEMENT_TIMESTAMP ||
		   function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ ||
		   function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
}

static bool
has_table(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return castNode(RangeTblEntry, node)->rtekind == RTE_RELATION ||
			   castNode(RangeTblEntry, node)->rtekind == RTE_CTE;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_table, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, has_table, context);
}

/* The items of a FROM clause that read tables. A join to unnest() or VALUES brings nothing in. */
static int
count_tables(const Query *query, Node *from)
{
	int count = 0;
	ListCell *cell;

	if (IsA(from, RangeTblRef))
	{
		RangeTblEntry *entry = rt_fetch(castNode(RangeTblRef, from)->rtindex, query->rtable);

		return range_table_entry_walker(entry, has_table, NULL, QTW_EXAMINE_RTES_BEFORE);
	}
	if (IsA(from, JoinExpr))
		return count_tables(query, castNode(JoinExpr, from)->larg) +
			   count_tables(query, castNode(JoinExpr, from)->rarg);
	foreach(cell, castNode(FromExpr, from)->fromlist)
		count += count_tables(query, lfirst(cell));
	return count;
}

static bool
drifts(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SQLValueFunction) || check_functions_in_node(node, function_drifts, context))
		return true;
	if (IsA(node, SubLink) && has_table(castNode(SubLink, node)->subselect, context))
		return true;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		return count_tables(query, (Node *) query->jointree) > 1 ||
			   query_tree_walker(query, drifts, context, 0);
	}
	return expression_tree_walker(node, drifts, context);
}

static Node *
rewritten(const char *sql)
{
	return linitial(pg_rewrite_query(query_analyze(sql)));
}

/* Whether a SELECT from one table gives for each row what that row and its own text decide. */
bool
query_goes_by_row(const char *sql)
{
	return !drifts(rewritten(sql), &(bool){true});
}

/* Whether any part of a source joins tables, reads the clock, or calls a function that might. */
bool
source_can_drift(const ColumnMap *map)
{
	for (int part = 0; part < map->source->nparts; part++)
	{
		if (drifts(rewritten(psprintf("SELECT FROM %s", map->source->parts[part].from)), NULL))
			return true;
	}
	return false;
}
