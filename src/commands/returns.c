/*
 * returns.c
 *	  Looks at columns that were dropped from the source and added again.
 *
 * The source's old rows then no longer say what they said, and merging them again would wipe what
 * the target has kept.
 */
#include "postgres.h"

#include "access/relation.h"
#include "base/json.h"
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

/*
 * For each relation that the source reads, the names of its columns by their numbers, and "" for
 * one that was dropped. NULL if the source's past cannot be merged again.
 */
Jsonb *
source_tables(const ColumnMap *map)
{
	StringInfo json = json_begin();
	ListCell *cell;

	if (!rereads_past(map))
		return NULL;
	foreach(cell, map->source->relations)
	{
		Relation relation = relation_open(lfirst_oid(cell), AccessShareLock);
		List *names = NIL;

		for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
		{
			Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);

			names = lappend(names, column->attisdropped ? "" : NameStr(column->attname));
		}
		json_put_texts(json, relation_sql(lfirst_oid(cell)), names);
		relation_close(relation, NoLock);
	}
	return json_end(json);
}

/* The source's columns that may have lost their values since the last run. */
static List *
replaced_columns(const ColumnMap *map, Jsonb *before)
{
	Jsonb *now = source_tables(map);

	if (before == NULL || compareJsonbContainers(&before->root, &now->root) == 0)
		return NIL;
	return field_texts(routine_call("replaced_columns", typed_json(map->def->stored),
									typed_json(before), typed_json(now)),
					   "names");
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
	returned = list_concat(replaced_columns(map, state->tables), state->departed);
	for (int i = map->nkeys; i < map->ncolumns && returned != NIL; i++)
	{
		const char *name = map->columns[i].name;

		if (map->columns[i].kind == COLUMN_SOURCE && name_in(returned, name) &&
			name_in(state->columns, name) && get_attnum(map->target, name) != InvalidAttrNumber &&
			lacks_stored_values(map, name))
			(void) routine_call("refuse_returned", typed_relation(map->target), typed_text(name));
	}
}
