/*
 * parallel_safety.c
 *	  Whether the bulk path may insert into a target while workers are running.
 *
 * The server lets a leader insert rows in parallel mode, as CREATE TABLE AS does. But whatever else
 * an insert calls must be fit for that mode, and nextval() is not.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "changes/own_columns.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "write/bulk.h"

/* A volatile function begins a command for each of its queries, which it cannot after a write. */
static bool
is_safe(void *expressions)
{
	Query *query = makeNode(Query);

	query->targetList = list_make1(makeTargetEntry(expressions, 1, NULL, false));
	return max_parallel_hazard(query) == PROPARALLEL_SAFE &&
		   !contain_volatile_functions(expressions);
}

/* A domain has constraints, and an added type its own functions. */
static bool
types_are_safe(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Oid type = TupleDescAttr(desc, i)->atttypid;

		if (!TupleDescAttr(desc, i)->attisdropped && get_typtype(type) != TYPTYPE_ENUM &&
			(type >= FirstNormalObjectId || get_typtype(type) == TYPTYPE_DOMAIN))
			return false;
	}
	return true;
}

/* The defaults include the expressions of generated columns. */
static bool
constraints_are_safe(const TupleConstr *constraints)
{
	List *expressions = NIL;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		expressions = lappend(expressions, stringToNode(constraints->check[i].ccbin));
	for (int i = 0; constraints != NULL && i < constraints->num_defval; i++)
		expressions = lappend(expressions, stringToNode(constraints->defval[i].adbin));
	return is_safe(expressions);
}

static bool
indexes_are_safe(Relation table)
{
	bool safe = true;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		safe &= index->rd_rel->relam < FirstNormalObjectId &&
				is_safe(RelationGetIndexExpressions(index)) &&
				is_safe(RelationGetIndexPredicate(index));
		index_close(index, AccessShareLock);
	}
	return safe;
}

/* For a target that the bulk path can insert into. It covers the making of the rows too. */
bool
bulk_is_parallel_safe(const ColumnMap *map)
{
	bool safe = map->def->option[OPTION_SCD_ID_KEY] == NULL && types_are_safe(map->desc) &&
				!defaults_depend_on_order(map);
	ListCell *cell;

	foreach(cell, find_all_inheritors(map->target, RowExclusiveLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		PartitionKey key = RelationGetPartitionKey(table);

		safe = safe && constraints_are_safe(RelationGetDescr(table)->constr) &&
			   indexes_are_safe(table) && (key == NULL || is_safe(key->partexprs));
		table_close(table, NoLock);
	}
	return safe;
}
