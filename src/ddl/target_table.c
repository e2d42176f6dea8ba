/*
 * target_table.c
 *	  The private tables that are kept beside a target.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "catalog/namespace.h"
#include "ddl/target_table.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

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

	query_command_for("creating a table of its own beside the target",
					  psprintf("CREATE TABLE %s %s",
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
		query_command_for(
			"making a table of its own private",
			psprintf("REVOKE ALL ON %s FROM %s", relation_sql(relid), list_text(grantees)));
	return relid;
}
