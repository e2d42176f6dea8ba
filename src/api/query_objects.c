/*
 * query_objects.c
 *	  scd2_engine.query_objects: what a source_query names, according to the parser.
 *
 * The portable edition asks pg_depend about a temporary view. That would not do here, where a
 * member of the owner works in a restricted operation, which can make no temporary object.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "base/query.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_proc_d.h"
#include "catalog/pg_type_d.h"
#include "definition/fragment.h"
#include "definition/rights.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

PG_FUNCTION_INFO_V1(scd2_query_objects);

static void
put_object(const ReturnSetInfo *result, Oid class, Oid object)
{
	Datum values[] = {ObjectIdGetDatum(class), ObjectIdGetDatum(object)};
	bool nulls[] = {false, false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static bool
put_objects(Node *node, void *result)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, put_objects, result, QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
	{
		if (((RangeTblEntry *) node)->rtekind == RTE_RELATION)
			put_object(result, RelationRelationId, ((RangeTblEntry *) node)->relid);
		return false;
	}
	if (IsA(node, FuncExpr))
		put_object(result, ProcedureRelationId, ((FuncExpr *) node)->funcid);
	else if (IsA(node, Const))
		put_object(result, TypeRelationId, ((Const *) node)->consttype);
	return expression_tree_walker(node, put_objects, result);
}

/* Parsing can run a domain's check, which is the owner's code, so it is done as the owner. */
Datum
scd2_query_objects(PG_FUNCTION_ARGS)
{
	Oid owner = PG_GETARG_OID(2);
	Definition settings = {0};
	const char *select;
	Caller caller;

	if (!member_can_set_role(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be able to SET ROLE \"%s\"", GetUserNameFromId(owner, false)));
	InitMaterializedSRF(fcinfo, 0);

	save_settings(&settings);
	settings.option[OPTION_SEARCH_PATH] = text_argument(fcinfo, 1);
	settings.option[OPTION_TIME_ZONE] = "UTC";
	caller = become_owner(&settings, owner);
	select = fragment_select("source_query", text_argument(fcinfo, 0));
	put_objects((Node *) fragment_analyze_select("source_query", select), fcinfo->resultinfo);
	restore_caller(caller);
	return (Datum) 0;
}
