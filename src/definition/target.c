/*
 * target.c
 *	  Creating a target, its bookkeeping columns, and the private tables kept beside it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "definition/names.h"
#include "definition/target.h"
#include "mb/pg_wchar.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Leaves room on each page, so that closing a version need not touch the indexes. */
#define TARGET_FILLFACTOR 90

/* The type of valid_from in a new target. */
static Oid
target_time_type(const Source *source)
{
	return source->updated_at ? source->updated_at->type : TIMESTAMPTZOID;
}

static char *
role_column_sql(const Definition *def, const Source *source, Role role)
{
	Oid type = target_time_type(source);

	/* dbt's clock has no zone. */
	if (def->dbt_layout && source->updated_at == NULL)
		type = TIMESTAMPOID;
	if (role == ROLE_SCD_ID || (role == ROLE_IS_DELETED && def->dbt_layout))
		type = TEXTOID;
	else if (role == ROLE_IS_DELETED || role == ROLE_IS_CURRENT)
		type = BOOLOID;
	return psprintf("%s %s", quote_identifier(def->role[role]), type_sql(type, -1));
}

/* "name" must have its schema. */
Oid
target_create(const RangeVar *name, const Definition *def, const Source *source)
{
	static const Role plain_order[] = {ROLE_VALID_FROM, ROLE_VALID_TO, ROLE_IS_DELETED,
									   ROLE_IS_CURRENT, ROLE_SCD_ID,   ROLE_UPDATED_AT};
	static const Role dbt_order[] = {ROLE_SCD_ID,	ROLE_UPDATED_AT, ROLE_VALID_FROM,
									 ROLE_VALID_TO, ROLE_IS_DELETED, ROLE_IS_CURRENT};
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, source->names)
	{
		ColumnType type = source->types[foreach_current_index(cell)];

		columns = lappend(columns, psprintf("%s %s%s", quote_identifier(lfirst(cell)),
											type_sql(type.type, type.typmod),
											collation_sql(type.type, type.collation)));
	}
	for (size_t i = 0; i < lengthof(plain_order); i++)
	{
		Role role = def->dbt_layout ? dbt_order[i] : plain_order[i];

		if (def->role[role] != NULL)
			columns = lappend(columns, role_column_sql(def, source, role));
	}

	query_command(psprintf("CREATE TABLE %s (%s) WITH (fillfactor = %d)",
						   quote_qualified_identifier(name->schemaname, name->relname),
						   list_text(columns), TARGET_FILLFACTOR));
	return RangeVarGetRelid(name, NoLock, false);
}

void
target_check_kind(Oid target)
{
	char kind = get_rel_relkind(target);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("target \"%s\" is %s", get_rel_name(target),
					   kind == RELKIND_VIEW ? "a view, not a table" : "not an ordinary table"),
				errhint("Drop it, or choose another name for the target."));
}

bool
target_has_rows(Oid target)
{
	Datum ignored;

	return query_value(psprintf("SELECT true FROM %s LIMIT 1", relation_sql(target)), &ignored);
}

static bool
has_column(Oid target, const char *name)
{
	return name != NULL && get_attnum(target, name) != InvalidAttrNumber;
}

/* Renames and adds bookkeeping columns. Returns the added roles, which stored rows need filled. */
List *
target_sync_roles(Oid target, const Definition *def, const Definition *before, const Source *source,
				  bool is_empty)
{
	List *added = NIL;

	for (Role role = 0; role < NROLES; role++)
	{
		const char *name = def->role[role];

		if (name == NULL || has_column(target, name))
			continue;
		if (before != NULL && has_column(target, before->role[role]))
			query_command(psprintf("ALTER TABLE %s RENAME %s TO %s", relation_sql(target),
								   quote_identifier(before->role[role]), quote_identifier(name)));
		else if (!is_empty && (role == ROLE_VALID_FROM || role == ROLE_VALID_TO))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target \"%s\" has rows, but no column \"%s\"", get_rel_name(target), name),
				errhint(
					"Name its own column with column_names => '{\"%s\": \"...\"}', or set layout.",
					role_names[role]));
		else
		{
			query_command(psprintf("ALTER TABLE %s ADD %s", relation_sql(target),
								   role == ROLE_SOURCE
									   ? psprintf("%s pg_catalog.text", quote_identifier(name))
									   : role_column_sql(def, source, role)));
			added = lappend_int(added, role);
		}
	}
	return added;
}

/* A free name made of the target's and a suffix, which survives any shortening. */
char *
target_companion_name(Oid target, const char *suffix)
{
	const char *stem = get_rel_name(target);

	for (int attempt = 0;; attempt++)
	{
		const char *ending = attempt ? psprintf("%s_%d", suffix, attempt) : suffix;
		int length = pg_mbcliplen(stem, (int) strlen(stem), NAMEDATALEN - 1 - (int) strlen(ending));
		char *name = psprintf("%s%s", pnstrdup(stem, length), ending);

		if (!OidIsValid(get_relname_relid(name, get_rel_namespace(target))))
			return name;
	}
}

/* Creates a table in the target's schema, without the grants of ALTER DEFAULT PRIVILEGES. */
Oid
target_create_companion(Oid target, const char *name, const char *shape)
{
	Oid schema = get_rel_namespace(target);
	List *grantees;
	Oid relid;

	query_command(psprintf("CREATE TABLE %s %s",
						   quote_qualified_identifier(get_namespace_name_or_temp(schema), name),
						   shape));
	relid = get_relname_relid(name, schema);

	grantees = query_strings(psprintf(
		"SELECT DISTINCT CASE WHEN a.grantee OPERATOR(pg_catalog.=) 0 THEN 'PUBLIC'"
		" ELSE a.grantee::pg_catalog.regrole::pg_catalog.text END"
		" FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a"
		" WHERE c.oid OPERATOR(pg_catalog.=) '%u' AND a.grantee OPERATOR(pg_catalog.<>) c.relowner",
		relid));
	if (grantees != NIL)
		query_command(
			psprintf("REVOKE ALL ON %s FROM %s", relation_sql(relid), list_text(grantees)));
	return relid;
}
