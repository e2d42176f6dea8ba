/*
 * following.c
 *	  Has linked facts follow what a writer writes.
 *
 * The work is PL/pgSQL that both editions share; src/sql/links/follow.sql says when it is called.
 * This file tells it the keys, and spares it to a target without links.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_type_d.h"
#include "read/target_rows.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "write/following.h"

/* If the keys take more memory than this, the facts of all keys are looked up. */
#define MAX_KEY_BYTES (16 * 1024 * 1024)

struct Following
{
	Oid target;
	char *keys; /* a query, or NULL for all */
};

static void
note_key(const ColumnMap *map, RowValues row, ArrayBuildState **columns)
{
	for (int i = 0; i < map->nkeys; i++)
	{
		int place = map->columns[i].attnum - 1;
		Oid type = TupleDescAttr(map->desc, place)->atttypid;
		Datum text =
			row.nulls[place] ? 0 : CStringGetTextDatum(value_text(type, row.values[place]));

		accumArrayResult(columns[i], text, row.nulls[place], TEXTOID, NULL);
	}
}

/* Adds the key of each change to one array for each column, and returns whether all had room. */
static bool
note_keys(Changes *changes, ArrayBuildState **columns)
{
	TargetRows *stored = target_rows_open(changes->map);
	RowValues before = row_values_create(changes->map);
	MemoryContext list_context = CurrentMemoryContext;
	MemoryContext row_context =
		AllocSetContextCreate(list_context, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	bool has_room = true;

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		RowValues row;
		Place place;

		if (changes->queues[kind] == NULL)
			continue;
		while (has_room && changes_next(changes, kind, &row, &place))
		{
			MemoryContextSwitchTo(row_context);
			if (kind != CHANGE_INSERT)
				target_row_fetch(stored, place.table, &place.tid, before.values, before.nulls);
			note_key(changes->map, kind == CHANGE_INSERT ? row : before, columns);
			MemoryContextSwitchTo(list_context);
			MemoryContextReset(row_context);
			has_room = MemoryContextMemAllocated(list_context, false) < MAX_KEY_BYTES;
		}
		ExecClearTuple(changes->slot);
		changes_rewind(changes, kind);
	}
	target_rows_close(stored);
	return has_room;
}

/* A query for the keys of some changes, as text. NULL if they are too many. */
static char *
keys_sql(Changes *changes)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 written keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	ArrayBuildState *columns[INDEX_MAX_KEYS] = {0};
	int nkeys = changes->map->nkeys;
	List *calls = NIL;
	char *sql = NULL;

	for (int i = 0; i < nkeys; i++)
		columns[i] = initArrayResult(TEXTOID, context, false);
	if (note_keys(changes, columns))
	{
		for (int i = 0; i < nkeys; i++)
		{
			Datum array =
				makeMdArrayResult(columns[i], 1, &columns[i]->nelems, (int[]){1}, context, false);

			calls = lappend(calls, psprintf("pg_catalog.unnest(%s::pg_catalog.text[])",
											quote_literal_cstr(value_text(TEXTARRAYOID, array))));
		}
		sql = MemoryContextStrdup(previous,
								  psprintf("SELECT * FROM ROWS FROM (%s)", list_text(calls)));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return sql;
}

/*
 * Locks the facts and notes the keys, before the changes are made. Returns NULL if no fact is to
 * follow. The facts of a target that was empty may still hold what it once had, so all follow.
 */
Following *
following_begin(Changes *changes, bool was_empty)
{
	const ColumnMap *map = changes->map;
	bool writes = was_empty;
	Following *following;

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
		writes |= changes->queues[kind] != NULL;
	if (!map->def->has_links || !writes)
		return NULL;

	(void) routine_call("lock_links", typed_relation(map->target));
	following = palloc(sizeof(Following));
	*following = (Following){map->target, was_empty ? NULL : keys_sql(changes)};
	return following;
}

/* Sets the facts right, once the changes are made. */
void
following_finish(const Following *following)
{
	if (following != NULL)
		(void) routine_call("follow_links", typed_relation(following->target),
							typed_text(following->keys));
}
