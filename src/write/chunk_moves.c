/*
 * chunk_moves.c
 *	  Updates that may take a row of a hypertable out of its chunk.
 *
 * TimescaleDB refuses those. So the row is deleted, and inserted again with the values of all its
 * columns, as PostgreSQL does between partitions.
 */
#include "postgres.h"

#include "base/query.h"
#include "read/hypertable.h"
#include "read/target_rows.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "write/chunk_moves.h"

static List *
chunk_columns(Oid target)
{
	List *attnums = NIL;
	ListCell *cell;

	foreach(cell, query_strings(psprintf("SELECT scd2_engine.chunk_columns('%u')", target)))
		attnums = lappend_int(attnums, get_attnum(target, lfirst(cell)));
	return attnums;
}

static bool
changes_any(const Changes *changes, ChangeKind kind, List *attnums, RowValues change, RowValues row)
{
	ListCell *cell;

	foreach(cell, attnums)
	{
		int i = lfirst_int(cell) - 1;
		Form_pg_attribute column = TupleDescAttr(changes->map->desc, i);

		if (!list_member_int(changes->columns[kind], i + 1) || (change.nulls[i] && row.nulls[i]))
			continue;
		if (change.nulls[i] || row.nulls[i] ||
			!datum_image_eq(change.values[i], row.values[i], column->attbyval, column->attlen))
			return true;
	}
	return false;
}

static void
split_kind(Changes *changes, ChangeKind kind, List *attnums, Changes *arrivals)
{
	TargetRows *stored = target_rows_open(changes->map);
	Changes *updates = changes_create(changes->map);
	RowValues row = row_values_create(changes->map);
	RowValues change;
	Place place;

	updates->queues[kind] = changes->queues[kind];
	changes->queues[kind] = NULL;
	while (changes_next(updates, kind, &change, &place))
	{
		target_row_fetch(stored, place.table, &place.tid, row.values, row.nulls);
		if (!changes_any(changes, kind, attnums, change, row))
		{
			changes_put(changes, kind, change, &place);
			continue;
		}
		changes_put(changes, CHANGE_DELETE, change, &place);
		changes_apply(changes, kind, change, row);
		changes_put(arrivals, CHANGE_INSERT, row, NULL);
	}
	changes_discard(updates, kind);
	target_rows_close(stored);
}

/* Turns such updates into deletions. Returns the insertions that must follow, or NULL. */
Changes *
chunk_moves_split(Changes *changes)
{
	const ColumnMap *map = changes->map;
	List *attnums = relation_is_hypertable(map->target) ? chunk_columns(map->target) : NIL;
	List *stored = NIL;
	Changes *arrivals;

	if (attnums == NIL)
		return NULL;
	for (int i = 0; i < map->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->desc, i);

		if (!column->attisdropped && !column->attgenerated)
			stored = lappend_int(stored, i + 1);
	}
	arrivals = changes_create(map);
	arrivals->columns[CHANGE_INSERT] = stored;
	for (ChangeKind kind = CHANGE_DELETE + 1; kind < CHANGE_INSERT; kind++)
	{
		if (changes->queues[kind] != NULL)
			split_kind(changes, kind, attnums, arrivals);
	}
	return arrivals->queues[CHANGE_INSERT] != NULL ? arrivals : NULL;
}
