/*
 * target_columns.c
 *	  Follows changes of the source's columns in the target.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_type.h"
#include "ddl/target_table.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static void
refuse_type(Oid target, const char *name, ColumnType stored, ColumnType type, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" is of type %s in the source, but %s in target \"%s\"", name,
				   format_type_with_typemod(type.type, type.typmod),
				   format_type_with_typemod(stored.type, stored.typmod), get_rel_name(target)),
			errhint("%s", hint));
}

/* The command that applies clauses of ALTER TABLE, and keeps the views that scd2 made. */
static char *
alter_sql(Oid target, List *clauses)
{
	return psprintf(
		"SELECT scd2_engine.alter_target('%u', %s, pg_catalog.current_setting('search_path'))",
		target, quote_literal_cstr(list_text(clauses)));
}

static void
refuse_views(Oid target, const char *name, ColumnType type)
{
	Typed views = routine_call("views_in_the_way", typed_relation(target), typed_text(name));

	if (!views.is_null)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot widen column \"%s\" of target \"%s\" to %s, because view %s uses it",
					   name, get_rel_name(target), format_type_with_typemod(type.type, type.typmod),
					   TextDatumGetCString(views.value)),
				errhint("Drop the view, merge, and create it again."));
}

/* The clause of ALTER TABLE that one source column needs, or NULL. */
static char *
column_change(Oid target, const Definition *def, const char *name, ColumnType type, bool alter)
{
	AttrNumber attnum = get_attnum(target, name);
	ColumnType stored;

	if (attnum == InvalidAttrNumber)
	{
		char *clause;

		if (def->on_schema_change == SCHEMA_CHANGE_FAIL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the source has a column \"%s\" that target \"%s\" lacks", name,
					   get_rel_name(target)),
				errhint(
					"on_schema_change is 'fail'. Add the column to the target, or change the option."));
		if (def->on_schema_change == SCHEMA_CHANGE_IGNORE)
			return NULL;
		/* Stored rows get NULL, which a domain may forbid. */
		type.type = getBaseTypeAndTypmod(type.type, &type.typmod);
		clause = psprintf("ADD %s %s%s", quote_identifier(name), type_sql(type.type, type.typmod),
						  collation_sql(type.type, type.collation));
		if (alter)
			(void) routine_call("refuse_closed_column", typed_relation(target),
								typed_json(def->stored), typed_text(name), typed_text(clause));
		return clause;
	}

	get_atttypetypmodcoll(target, attnum, &stored.type, &stored.typmod, &stored.collation);
	if (get_attgenerated(target, attnum) || type_holds(stored, type))
		return NULL;
	if (def->on_schema_change == SCHEMA_CHANGE_IGNORE &&
		can_coerce_type(1, &type.type, &stored.type, COERCION_ASSIGNMENT))
		return NULL;
	if (!type_holds(type, stored))
		refuse_type(target, name, stored, type,
					"Cast it in a view or a source_query, or change the target with ALTER TABLE.");
	if (def->on_schema_change != SCHEMA_CHANGE_APPEND)
		refuse_type(
			target, name, stored, type,
			"Change the target with ALTER TABLE, or set on_schema_change => 'append_new_columns'.");

	if (alter)
		refuse_views(target, name, type);
	type.type = getBaseTypeAndTypmod(type.type, &type.typmod);
	return psprintf("ALTER %s TYPE %s%s", quote_identifier(name), type_sql(type.type, type.typmod),
					collation_sql(type.type, stored.collation));
}

static bool
is_not_null_domain(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	Form_pg_type form;
	bool not_null;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = (Form_pg_type) GETSTRUCT(tuple);
	not_null = form->typtype == TYPTYPE_DOMAIN &&
			   (form->typnotnull || is_not_null_domain(form->typbasetype));
	ReleaseSysCache(tuple);
	return not_null;
}

/* The clause that lets a column which has left the source hold NULL, or NULL. */
static char *
departed_column_change(Oid target, const Definition *def, const char *name, bool alter)
{
	ColumnType type;

	if (def->on_schema_change == SCHEMA_CHANGE_FAIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" of target \"%s\" has left the source", name,
				   get_rel_name(target)),
			errhint(
				"on_schema_change is 'fail'. Restore the column, drop it from the target, or change the option."));

	get_atttypetypmodcoll(target, get_attnum(target, name), &type.type, &type.typmod,
						  &type.collation);
	if (!alter || def->on_schema_change != SCHEMA_CHANGE_APPEND || !is_not_null_domain(type.type))
		return NULL;
	type.type = getBaseTypeAndTypmod(type.type, &type.typmod);
	refuse_views(target, name, type);
	return psprintf("ALTER %s TYPE %s%s", quote_identifier(name), type_sql(type.type, type.typmod),
					collation_sql(type.type, type.collation));
}

/*
 * The clauses that give the bookkeeping times the new type of updated_at, if they have that of the
 * target's column which was updated_at. Left as dates, they would keep one version a day.
 */
static List *
time_changes(Oid target, const Definition *def, const Source *source, const char *old_column)
{
	static const MetaColumn metas[] = {META_VALID_FROM, META_VALID_TO, META_UPDATED_AT};
	Oid old_type = getBaseType(get_atttype(target, get_attnum(target, old_column)));
	ColumnType type = {source->updated_at->type, -1, InvalidOid};
	List *changes = NIL;

	for (size_t i = 0; i < lengthof(metas) && old_type != type.type; i++)
	{
		const char *name = def->meta[metas[i]];

		if (name == NULL || get_atttype(target, get_attnum(target, name)) != old_type)
			continue;
		refuse_views(target, name, type);
		changes = lappend(
			changes, psprintf("ALTER %s TYPE %s", quote_identifier(name), type_sql(type.type, -1)));
	}
	return changes;
}

/* For a definition whose updated_at has changed. Stored times are converted only from dates. */
void
target_sync_times(Oid target, const Definition *def, const Definition *before, const Source *source,
				  bool is_empty)
{
	const char *old_column;
	AttrNumber attnum;
	List *changes;

	if (before->option[OPTION_UPDATED_AT] == NULL || source->updated_at == NULL)
		return;
	old_column = name_parse(before->option[OPTION_UPDATED_AT]);
	attnum = get_attnum(target, old_column);
	if (attnum == InvalidAttrNumber ||
		(!is_empty && getBaseType(get_atttype(target, attnum)) != DATEOID))
		return;
	changes = time_changes(target, def, source, old_column);
	if (changes != NIL)
		query_command_for("giving the bookkeeping times the type of updated_at",
						  alter_sql(target, changes));
}

/*
 * Raises what on_schema_change refuses. With "alter", returns the command that adds and widens
 * columns, if one is needed.
 */
char *
target_alter_sql(Oid target, const Definition *def, const Source *source, List *known_columns,
				 bool alter)
{
	const char *time_column = source->updated_at ? source->updated_at->column : NULL;
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, source->stored_names)
	{
		const char *name = lfirst(cell);
		char *change = column_change(target, def, name, source_type_of(source, name), alter);

		if (change == NULL)
			continue;
		changes = lappend(changes, change);
		if (alter && time_column != NULL && strcmp(name, time_column) == 0 &&
			get_attnum(target, name) != InvalidAttrNumber)
			changes = list_concat(changes, time_changes(target, def, source, name));
	}

	foreach(cell, known_columns)
	{
		const char *name = lfirst(cell);
		char *change;

		if (name_in(source->names, name) || get_attnum(target, name) == InvalidAttrNumber)
			continue;
		change = departed_column_change(target, def, name, alter);
		if (change != NULL)
			changes = lappend(changes, change);
	}

	if (!alter || changes == NIL)
		return NULL;
	return alter_sql(target, changes);
}

/* Runs that command, and returns whether there was one. */
bool
target_sync_columns(Oid target, const Definition *def, const Source *source, List *known_columns,
					bool alter)
{
	char *command = target_alter_sql(target, def, source, known_columns, alter);

	if (command != NULL)
		query_command_for("following a change of the source's columns in the target", command);
	return command != NULL;
}
