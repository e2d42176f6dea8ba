/*
 * returns.c
 *	  Looks at columns that were dropped from the source and added again.
 *
 * The source's old rows then no longer say what they said, and merging them again would wipe what
 * the target has kept.
 */
#include "postgres.h"

#include "access/relation.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "commands/run.h"
#include "strategy/strategy.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Whether a run can read source rows again that old versions were made from. */
static bool
rereads_past(const ColumnMap *map)
{
	return map->def->strategy->has_ranges || map->def->strategy->has_periods;
}

/* The source's highest column number, if it is one relation whose past can be merged; else 0. */
int
source_width(const ColumnMap *map)
{
	Relation relation;
	int width;

	if (!rereads_past(map) || map->source->nparts != 1 || !OidIsValid(map->source->parts[0].relid))
		return 0;
	relation = relation_open(map->source->parts[0].relid, AccessShareLock);
	width = RelationGetNumberOfAttributes(relation);
	relation_close(relation, NoLock);
	return width;
}

/* The columns that were added since the last run, to a table that has lost one. */
static List *
added_after_drop(const ColumnMap *map, int old_width)
{
	Relation relation;
	bool has_lost = false;
	List *names = NIL;

	if (old_width == 0 || source_width(map) <= old_width)
		return NIL;
	relation = relation_open(map->source->parts[0].relid, NoLock);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		if (i < old_width)
			has_lost |= attribute->attisdropped;
		else if (has_lost)
			names = lappend(names, pstrdup(NameStr(attribute->attname)));
	}
	relation_close(relation, NoLock);
	return names;
}

/* Whether the target holds a value for some key that no source row of that key has. */
static bool
lacks_stored_values(const ColumnMap *map, const char *name)
{
	const char *value = psprintf("%s::pg_catalog.text", quote_identifier(name));
	const char *select = psprintf("SELECT %s, %s COLLATE pg_catalog.\"C\" FROM",
								  list_text(column_map_keys_sql(map)), value);
	StringInfo query = makeStringInfo();
	Datum found;

	appendStringInfo(query, "%s %s source WHERE %s IS NOT NULL", select, relation_sql(map->target),
					 value);
	for (int part = 0; part < map->source->nparts; part++)
		appendStringInfo(query, " EXCEPT %s %s", select, map->source->parts[part].from);
	return query_value(psprintf("SELECT true FROM (%s) lost LIMIT 1", query->data), &found);
}

/* Refuses a run if such a column lacks a value that the target holds. */
void
refuse_returned_columns(const ColumnMap *map, const State *state)
{
	List *returned;

	if (!rereads_past(map) || state->replay != NULL)
		return;
	returned = list_concat(added_after_drop(map, state->width), state->departed);
	for (int i = map->nkeys; i < map->ncolumns && returned != NIL; i++)
	{
		const char *name = map->columns[i].name;

		if (map->columns[i].kind == COLUMN_SOURCE && name_in(returned, name) &&
			name_in(state->columns, name) && get_attnum(map->target, name) != InvalidAttrNumber &&
			lacks_stored_values(map, name))
			(void) routine_call("refuse_returned", typed_relation(map->target), typed_text(name));
	}
}
