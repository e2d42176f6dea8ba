/*
 * projection.c
 *	  Recognises a projection of one table, and writes it so that a shard can take the table's
 *place.
 *
 * Such a query is a chain of views, subqueries and WITH queries, each of which reads only the next.
 */
#include "postgres.h"

#include "access/relation.h"
#include "backend/citus/projection.h"
#include "base/query.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

/* A limit of no rows, as under dbt's --empty, is a filter like any other. */
static bool
limits_rows(const Query *query)
{
	const Node *count = eval_const_expressions(NULL, query->limitCount);

	if (count != NULL && IsA(count, Const) && !((const Const *) count)->constisnull &&
		DatumGetInt64(((const Const *) count)->constvalue) == 0)
		return false;
	return count != NULL || query->limitOffset != NULL;
}

/* The only item of a query's FROM, or NULL if a row of its result can depend on several rows. */
static RangeTblEntry *
sole_input(const Query *query)
{
	List *from = query->jointree->fromlist;

	if (query->hasAggs || query->hasWindowFuncs || query->hasRecursive || query->groupClause ||
		query->groupingSets || query->havingQual || query->distinctClause || limits_rows(query) ||
		list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return NULL;
	return rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
}

/* A shard has system columns of its own. */
static bool
reads_system_column(Query *query)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) query, 0))
	{
		if (lfirst_node(Var, cell)->varattno < 0)
			return true;
	}
	return false;
}

/* Notes the table at the chain's end, and returns its columns' names as they are now. */
static List *
reach_table(Projection *projection, RangeTblEntry *entry)
{
	Relation table = relation_open(entry->relid, AccessShareLock);
	List *names = NIL;

	entry->eref->colnames = NIL;
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		names = lappend(names, pstrdup(column->attisdropped ? "" : NameStr(column->attname)));
		entry->eref->colnames = lappend(entry->eref->colnames, makeString(llast(names)));
	}
	relation_close(table, NoLock);

	/* The shard has the same policies. */
	entry->securityQuals = NIL;
	projection->table = entry->relid;
	projection->entry = entry;
	return names;
}

/* The WITH query that an entry names, and then the queries that enclose it. */
static List *
levels_of_cte(const RangeTblEntry *entry, List *levels)
{
	List *outer = list_copy_tail(levels, (int) entry->ctelevelsup);
	ListCell *cell;

	foreach(cell, linitial_node(Query, outer)->cteList)
	{
		CommonTableExpr *cte = lfirst_node(CommonTableExpr, cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			return lcons(cte->ctequery, outer);
	}
	elog(ERROR, "could not find WITH query \"%s\"", entry->ctename);
}

/*
 * Follows the chain from the first of "levels", which the others enclose, and returns the origins
 * of its columns. Sets the projection's table if it ends in one. "reads" is as for count_reads().
 */
static List *
follow(Projection *projection, List *levels, int *reads)
{
	Query *query = linitial_node(Query, levels);
	RangeTblEntry *input = sole_input(query);
	List *inputs = NIL;
	List *origins = NIL;
	ListCell *cell;

	check_stack_depth();
	if (input == NULL)
		return NIL;
	if (input->rtekind == RTE_SUBQUERY)
	{
		/* A view's columns may have been renamed since its query was stored. */
		input->alias = copyObject(input->eref);
		inputs = follow(projection, lcons(input->subquery, list_copy(levels)), reads);
	}
	else if (input->rtekind == RTE_CTE)
		inputs = follow(projection, levels_of_cte(input, levels), reads);
	else if (input->rtekind == RTE_RELATION && input->inh && input->tablesample == NULL &&
			 !reads_system_column(query))
		inputs = reach_table(projection, input);
	if (projection->entry == NULL)
		return NIL;
	*reads += input->rtekind != RTE_SUBQUERY;

	foreach(cell, query->targetList)
	{
		const Var *value = (Var *) lfirst_node(TargetEntry, cell)->expr;
		bool repeats = IsA(value, Var) && value->varlevelsup == 0 && value->varattno > 0;

		origins = lappend(origins, repeats ? list_nth(inputs, value->varattno - 1) : NULL);
	}
	return origins;
}

/* Counts the mentions of tables and of WITH queries. */
static bool
count_reads(Node *node, void *count)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = castNode(RangeTblEntry, node);

		*(int *) count += entry->rtekind == RTE_CTE ||
						  (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW);
		return false;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, count_reads, count, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, count_reads, count);
}

/* A part of the source as a projection, or NULL if it is none. A table is one of itself. */
Projection *
projection_of(const SourcePart *part)
{
	Projection *projection = palloc0(sizeof(Projection));
	Query *query = query_analyze(part->select != NULL
									 ? psprintf("SELECT * FROM (%s\n) source", part->select)
									 : psprintf("SELECT * FROM %s", relation_sql(part->relid)));
	int in_chain = 0;
	int in_all = 0;

	projection->query = linitial_node(Query, pg_rewrite_query(query));
	projection->origins = follow(projection, list_make1(projection->query), &in_chain);
	(void) count_reads((Node *) projection->query, &in_all);
	return projection->entry != NULL && in_all == in_chain ? projection : NULL;
}

/* The names under which a projection repeats a column of its table. */
List *
projection_names(const Projection *projection, const char *column)
{
	List *names = NIL;
	ListCell *origin;
	ListCell *item;

	forboth(origin, projection->origins, item, projection->query->targetList)
	{
		if (lfirst(origin) != NULL && strcmp(lfirst(origin), column) == 0)
			names = lappend(names, lfirst_node(TargetEntry, item)->resname);
	}
	return names;
}

/*
 * The query's text on either side of the table's name. This uses up the projection. The server
 * prints the name of a WITH query without looking it up, so two names show where it stands.
 */
void
projection_text(Projection *projection, char **before, char **after)
{
	RangeTblEntry *entry = projection->entry;
	const char *other;
	int at = 0;

	entry->rtekind = RTE_CTE;
	entry->alias = makeAlias(entry->eref->aliasname, NIL);
	entry->ctename = "a";
	other = pg_get_querydef(projection->query, false);
	entry->ctename = "b";
	*before = pg_get_querydef(projection->query, false);

	while ((*before)[at] != '\0' && (*before)[at] == other[at])
		at++;
	if ((*before)[at] == '\0')
		elog(ERROR, "could not find the table in the source's query");
	(*before)[at] = '\0';
	*after = *before + at + 1;
}
