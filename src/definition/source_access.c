/*
 * source_access.c
 *	  The row security and the column privileges on what a source reads.
 *
 * The rules are the PL/pgSQL in sql/sources, which both editions share. This file tells them what a
 * source names, and spares a run the call if no table behind that has row security.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "definition/source_access.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

/* Built-in objects are left out, since they lead to no table of a user. */
static void
add_object(Objects *objects, Oid class_id, Oid id)
{
	ListCell *known_class;
	ListCell *known_id;

	if (id < FirstNormalObjectId)
		return;
	forboth(known_class, objects->classes, known_id, objects->ids)
	{
		if (lfirst_oid(known_class) == class_id && lfirst_oid(known_id) == id)
			return;
	}
	objects->classes = lappend_oid(objects->classes, class_id);
	objects->ids = lappend_oid(objects->ids, id);
}

/* Finds in a parse tree what pg_depend would have for a view. A run may be unable to make one. */
static bool
add_named_objects(Node *node, void *objects)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_named_objects, objects,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
	{
		add_object(objects, RelationRelationId, ((RangeTblEntry *) node)->relid);
		return false;
	}
	if (IsA(node, FuncExpr))
		add_object(objects, ProcedureRelationId, ((FuncExpr *) node)->funcid);
	else if (IsA(node, Const))
	{
		const Const *constant = (Const *) node;

		add_object(objects, TypeRelationId, constant->consttype);
		if (constant->consttype == REGCLASSOID && !constant->constisnull)
			add_object(objects, RelationRelationId, DatumGetObjectId(constant->constvalue));
	}
	return expression_tree_walker(node, add_named_objects, objects);
}

/* What an analyzed query itself names. */
Objects
query_named_objects(Query *query)
{
	Objects objects = {NIL, NIL};

	(void) add_named_objects((Node *) query, &objects);
	return objects;
}

static Objects
named_objects(const Source *source)
{
	Objects objects = {NIL, NIL};

	for (const SourcePart *part = source->parts; part < source->parts + source->nparts; part++)
	{
		if (OidIsValid(part->relid))
			add_object(&objects, RelationRelationId, part->relid);
		else
			(void) add_named_objects((Node *) query_analyze(psprintf("SELECT FROM %s", part->from)),
									 &objects);
	}
	return objects;
}

static void
add_dependencies(Objects *objects, Oid class_id, Oid id)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class_id));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(id));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);

		add_object(objects, row->refclassid, row->refobjid);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
}

/* Whether any table behind some objects has row security, for whichever role. */
static bool
reaches_row_security(Objects named)
{
	Objects objects = {list_copy(named.classes), list_copy(named.ids)};

	/* The lists grow on the way. */
	for (int i = 0; i < list_length(objects.ids); i++)
	{
		Oid class_id = list_nth_oid(objects.classes, i);
		Oid id = list_nth_oid(objects.ids, i);

		CHECK_FOR_INTERRUPTS();
		if (class_id == ProcedureRelationId)
			add_dependencies(&objects, class_id, id);
		else if (class_id == TypeRelationId)
			add_object(&objects, RelationRelationId, get_typ_typrelid(id));
		else if (class_id == RelationRelationId)
		{
			char kind = get_rel_relkind(id);

			if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW)
				add_dependencies(&objects, RewriteRelationId,
								 get_rewrite_oid(id, ViewSelectRuleName, true));
			else if (check_enable_rls(id, InvalidOid, true) != RLS_NONE)
				return true;
		}
	}
	return false;
}

static char *
oids_text(List *oids)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, oids)
		items = lappend(items, psprintf("%u", lfirst_oid(cell)));
	return list_text(items);
}

/* The arguments "classes" and "objects" of the shared routines. */
static char *
objects_sql(Objects objects)
{
	return psprintf("'{%s}'::pg_catalog.regclass[], '{%s}'::pg_catalog.oid[]",
					oids_text(objects.classes), oids_text(objects.ids));
}

/* Policies and privileges apply as they are now, however old the transaction's snapshot is. */
static bool
ask_catalogs(const char *sql, Datum *value)
{
	bool found;

	PushActiveSnapshot(GetLatestSnapshot());
	found = query_value(sql, value);
	PopActiveSnapshot();
	return found;
}

/*
 * Returns a list of the tables in which row security may newly hide rows from the current user, or
 * NULL. It brings the state's "settled" up to date. With "settles", all that is in force is meant.
 */
char *
source_weigh_row_security(const Source *source, Jsonb **settled, bool settles)
{
	Objects named = named_objects(source);
	Datum verdict;

	if (json_get_object(*settled, "row_security") == NULL && !reaches_row_security(named))
		return NULL;
	(void) ask_catalogs(psprintf("SELECT pg_catalog.to_jsonb("
								 "scd2_engine.weigh_row_security(%s, %s::pg_catalog.jsonb, %s))",
								 objects_sql(named),
								 *settled ? quote_literal_cstr(json_text(*settled)) : "NULL",
								 settles ? "true" : "false"),
						&verdict);
	*settled = json_get_object(DatumGetJsonbP(verdict), "remembered");
	return json_get_text(DatumGetJsonbP(verdict), "hidden_in");
}

/* "hidden_in" is a result of source_weigh_row_security(). */
void
refuse_hidden_rows(Oid target, const char *hidden_in)
{
	(void) routine_call("refuse_hidden_rows", typed_text(get_rel_name(target)),
						typed_text(hidden_in));
}
