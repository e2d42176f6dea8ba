/*
 * target_table.c
 *	  Creating a target, its bookkeeping columns, and the private tables kept beside it.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "write/target_table.h"

/* Leaves room on each page, so that closing a version need not touch the indexes. */
#define TARGET_FILLFACTOR 90

/* The type of valid_from in a new target. */
static Oid
target_time_type(const Source *source)
{
	return source->updated_at ? source->updated_at->type : TIMESTAMPTZOID;
}

static char *
meta_column_sql(const Definition *def, const Source *source, MetaColumn meta)
{
	Oid type = target_time_type(source);

	/* dbt's clock has no zone. */
	if (def->dbt_layout && source->updated_at == NULL)
		type = TIMESTAMPOID;
	if (meta == META_SCD_ID || (meta == META_IS_DELETED && def->dbt_layout))
		type = TEXTOID;
	else if (meta == META_IS_DELETED || meta == META_IS_CURRENT)
		type = def->option[OPTION_FLAG_VALUES] ? TEXTOID : BOOLOID;
	else if (meta == META_VERSION_NUMBER)
		type = INT4OID;
	else if (meta == META_WRITTEN_AT)
		type = TIMESTAMPTZOID;
	return psprintf("%s %s", quote_identifier(def->meta[meta]), type_sql(type, -1));
}

/* "name" must have its schema. */
Oid
target_create(const RangeVar *name, const Definition *def, const Source *source)
{
	static const MetaColumn plain_order[] = {META_VALID_FROM,	  META_VALID_TO,  META_IS_DELETED,
											 META_IS_CURRENT,	  META_SCD_ID,	  META_UPDATED_AT,
											 META_VERSION_NUMBER, META_WRITTEN_AT};
	static const MetaColumn dbt_order[] = {META_SCD_ID,			META_UPDATED_AT, META_VALID_FROM,
										   META_VALID_TO,		META_IS_DELETED, META_IS_CURRENT,
										   META_VERSION_NUMBER, META_WRITTEN_AT};
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, source->stored_names)
	{
		ColumnType type = source_type_of(source, lfirst(cell));

		columns = lappend(columns, psprintf("%s %s%s", quote_identifier(lfirst(cell)),
											type_sql(type.type, type.typmod),
											collation_sql(type.type, type.collation)));
	}
	for (size_t i = 0; i < lengthof(plain_order); i++)
	{
		MetaColumn meta = def->dbt_layout ? dbt_order[i] : plain_order[i];

		if (def->meta[meta] != NULL)
			columns = lappend(columns, meta_column_sql(def, source, meta));
	}

	query_command_for("creating the target with the source's columns",
					  psprintf("CREATE TABLE %s (%s) WITH (fillfactor = %d)",
							   quote_qualified_identifier(name->schemaname, name->relname),
							   list_text(columns), TARGET_FILLFACTOR));
	return RangeVarGetRelid(name, NoLock, false);
}

static bool
has_column(Oid target, const char *name)
{
	return name != NULL && get_attnum(target, name) != InvalidAttrNumber;
}

/* Renames and adds bookkeeping columns. Returns the added roles, which stored rows need filled. */
List *
target_sync_meta(Oid target, const Definition *def, const Definition *before, const Source *source,
				 bool is_empty)
{
	List *added = NIL;

	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		const char *name = def->meta[meta];

		if (name == NULL || has_column(target, name))
			continue;
		if (before != NULL && has_column(target, before->meta[meta]))
			query_command_for("renaming a bookkeeping column",
							  psprintf("ALTER TABLE %s RENAME %s TO %s", relation_sql(target),
									   quote_identifier(before->meta[meta]),
									   quote_identifier(name)));
		else if (!is_empty && (meta == META_VALID_FROM || meta == META_VALID_TO))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target \"%s\" has rows, but no column \"%s\"", get_rel_name(target), name),
				errhint(
					"Name its own column with column_names => '{\"%s\": \"...\"}', or set layout.",
					meta_names[meta]));
		else
		{
			query_command_for("adding a bookkeeping column",
							  psprintf("ALTER TABLE %s ADD %s", relation_sql(target),
									   meta == META_SOURCE
										   ? psprintf("%s pg_catalog.text", quote_identifier(name))
										   : meta_column_sql(def, source, meta)));
			added = lappend_int(added, meta);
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
