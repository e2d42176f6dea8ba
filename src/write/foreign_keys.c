/*
 * foreign_keys.c
 *	  The foreign keys that lead to a target, or from it.
 *
 * The server's error names the values of the foreign key, which mostly are a surrogate that tells
 * the user nothing. It is traced back to a change only once it has been raised, so that a run which
 * succeeds pays nothing, and needs no right to read the other table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "read/target_rows.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "write/foreign_keys.h"

/* The columns on one side of a violated key. There are none unless that side is the target. */
typedef struct Side
{
	List *names;
	List *attnums;
} Side;

typedef struct Violation
{
	ErrorData *error;
	Side referencing;
	Side referenced;
} Violation;

/* Whether a foreign key with PERIOD leads to a target. */
bool
has_period_reference(Oid target)
{
	Relation table = table_open(target, NoLock);
	bool found = false;

	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		HeapTuple tuple =
			SearchSysCache1(CONSTROID, ObjectIdGetDatum(table->trigdesc->triggers[i].tgconstraint));
		Form_pg_constraint constraint;

		if (!HeapTupleIsValid(tuple))
			continue;
		constraint = (Form_pg_constraint) GETSTRUCT(tuple);
		found |= constraint->confrelid == target && compat_has_period(constraint);
		ReleaseSysCache(tuple);
	}
	table_close(table, NoLock);
	return found;
}

static Side
side_of(Oid target, Oid relid, const AttrNumber *attnums, int count)
{
	Side side = {0};

	if (!list_member_oid(find_all_inheritors(target, NoLock, NULL), relid))
		return side;
	for (int i = 0; i < count; i++)
	{
		char *name = get_attname(relid, attnums[i], false);

		/* A child by inheritance may have columns of its own. */
		if (get_attnum(target, name) == InvalidAttrNumber)
			return (Side){0};
		side.names = lappend(side.names, name);
		side.attnums = lappend_int(side.attnums, get_attnum(target, name));
	}
	return side;
}

/* A trigger may raise this error too, and say nothing of a constraint. */
static void
find_sides(Violation *violation, Oid target)
{
	const ErrorData *error = violation->error;
	AttrNumber referencing[INDEX_MAX_KEYS];
	AttrNumber referenced[INDEX_MAX_KEYS];
	Form_pg_constraint constraint;
	HeapTuple tuple;
	Oid relid;
	int count;

	if (error->schema_name == NULL || error->table_name == NULL || error->constraint_name == NULL ||
		error->detail == NULL)
		return;
	relid = get_relname_relid(error->table_name, get_namespace_oid(error->schema_name, true));
	tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(get_relation_constraint_oid(
											   relid, error->constraint_name, true)));
	if (!HeapTupleIsValid(tuple))
		return;
	constraint = (Form_pg_constraint) GETSTRUCT(tuple);
	if (constraint->contype != CONSTRAINT_FOREIGN)
		return;
	DeconstructFkConstraintRow(tuple, &count, referencing, referenced, NULL, NULL, NULL, NULL,
							   NULL);
	violation->referencing = side_of(target, constraint->conrelid, referencing, count);
	violation->referenced = side_of(target, constraint->confrelid, referenced, count);
}

/* The server's detail has "(columns)=(values)" in every language. */
static bool
error_shows(const ColumnMap *map, const ErrorData *error, const Side *side, RowValues row)
{
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, side->attnums)
	{
		int i = lfirst_int(cell) - 1;

		texts = lappend(
			texts, row.nulls[i] ? "null"
								: value_text(TupleDescAttr(map->desc, i)->atttypid, row.values[i]));
	}
	return texts != NIL && strstr(error->detail, psprintf("(%s)=(%s)", list_text(side->names),
														  list_text(texts))) != NULL;
}

static void
rethrow_for(const ColumnMap *map, ErrorData *error, ChangeKind kind, RowValues row, char *hint)
{
	error->message =
		psprintf("cannot %s %s, because of foreign key \"%s\" on table \"%s\"", change_verb(kind),
				 version_text(map, row), error->constraint_name, error->table_name);
	error->hint = hint;
	ReThrowError(error);
}

static void
search_changes(Changes *changes, ChangeKind kind, const Violation *violation)
{
	const ColumnMap *map = changes->map;
	TargetRows *stored = target_rows_open(map);
	RowValues row = row_values_create(map);
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	RowValues change;
	Place place;

	changes_rewind(changes, kind);
	while (changes_next(changes, kind, &change, &place))
	{
		MemoryContext previous = MemoryContextSwitchTo(row_context);

		if (kind != CHANGE_INSERT)
		{
			target_row_fetch(stored, place.table, &place.tid, row.values, row.nulls);
			if (error_shows(map, violation->error, &violation->referenced, row))
				rethrow_for(
					map, violation->error, kind, row,
					psprintf(
						"Point the rows of \"%s\" that refer to it to another version, or delete them, and try again.",
						violation->error->table_name));
		}
		changes_apply(changes, kind, change, row);
		if (kind != CHANGE_DELETE &&
			error_shows(map, violation->error, &violation->referencing, row))
			rethrow_for(map, violation->error, kind, row,
						"Add the row that it refers to, or correct the source, and try again.");
		MemoryContextSwitchTo(previous);
		MemoryContextReset(row_context);
	}
}

/*
 * Raises again the violation of a foreign key that the caller has caught, with the name of the
 * version at fault if it is among the changes. "snapshots" has, for each kind that was begun, one
 * that shows the rows as that kind found them. The server checks foreign keys between rows, with no
 * work half done, so tables can still be read.
 */
void
rethrow_with_version(Changes *changes, const Snapshot *snapshots)
{
	Violation violation = {CopyErrorData()};

	FlushErrorState();
	find_sides(&violation, changes->map->target);
	for (int kind = NCHANGE_KINDS - 1; kind >= 0; kind--)
	{
		if (snapshots[kind] == NULL)
			continue;
		PushActiveSnapshot(snapshots[kind]);
		search_changes(changes, kind, &violation);
	}
	ReThrowError(violation.error);
}
