/*
 * changes.c
 *	  The changes that wait to be written, in one queue for each kind.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "changes/changes.h"
#include "changes/row_builder.h"
#include "miscadmin.h"

static TupleDesc
change_desc(const ColumnMap *map)
{
	int natts = map->desc->natts;
	TupleDesc desc = CreateTemplateTupleDesc(natts + 2);

	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(map->desc, i);
		Oid type = attribute->attisdropped ? BOOLOID : attribute->atttypid;

		/* The builder makes base types, so a domain's constraints are still to be checked. */
		for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		{
			if (map->form.meta[meta].attnum == i + 1)
				type = map->form.meta[meta].type;
		}
		TupleDescInitEntry(desc, i + 1, psprintf("c%d", i + 1), type,
						   type == attribute->atttypid ? attribute->atttypmod : -1, 0);
	}
	TupleDescInitEntry(desc, natts + 1, "place_table", OIDOID, -1, 0);
	TupleDescInitEntry(desc, natts + 2, "place", TIDOID, -1, 0);
	return desc;
}

/* Empty queues, in the current memory context. */
Changes *
changes_create(const ColumnMap *map)
{
	Changes *changes = palloc0(sizeof(Changes));

	changes->map = map;
	changes->context = CurrentMemoryContext;
	changes->slot = MakeSingleTupleTableSlot(change_desc(map), &TTSOpsMinimalTuple);
	changes->earliest_end = INSTANT_MAX;
	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
		changes->columns[kind] = written_columns(map, kind);
	return changes;
}

/* Queues a row. "place" is NULL for an insertion. */
void
changes_put(Changes *changes, ChangeKind kind, RowValues row, const Place *place)
{
	TupleTableSlot *slot = changes->slot;
	int natts = changes->map->desc->natts;

	if (changes->queues[kind] == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(changes->context);

		changes->queues[kind] = tuplestore_begin_heap(false, false, work_mem);
		MemoryContextSwitchTo(previous);
	}
	memmove(slot->tts_values, row.values, natts * sizeof(Datum));
	memmove(slot->tts_isnull, row.nulls, natts * sizeof(bool));
	slot->tts_isnull[natts] = slot->tts_isnull[natts + 1] = place == NULL;
	if (place != NULL)
	{
		slot->tts_values[natts] = ObjectIdGetDatum(place->table);
		slot->tts_values[natts + 1] = PointerGetDatum(&place->tid);
	}
	tuplestore_putvalues(changes->queues[kind], slot->tts_tupleDescriptor, slot->tts_values,
						 slot->tts_isnull);
}

/* Makes changes_next() begin at the first change of a kind, whoever has read the queue before. */
void
changes_rewind(Changes *changes, ChangeKind kind)
{
	tuplestore_select_read_pointer(changes->queues[kind], 0);
	tuplestore_rescan(changes->queues[kind]);
}

/* Reads the next change of a kind. Its values last until the next call. */
bool
changes_next(Changes *changes, ChangeKind kind, RowValues *row, Place *place)
{
	TupleTableSlot *slot = changes->slot;
	int natts = changes->map->desc->natts;

	CHECK_FOR_INTERRUPTS();
	if (!tuplestore_gettupleslot(changes->queues[kind], true, false, slot))
		return false;
	slot_getallattrs(slot);
	*row = (RowValues){slot->tts_values, slot->tts_isnull};
	if (kind != CHANGE_INSERT)
		*place = (Place){DatumGetObjectId(slot->tts_values[natts]),
						 *(ItemPointer) DatumGetPointer(slot->tts_values[natts + 1])};
	return true;
}

/* Frees the queue of a kind, if there is one. */
void
changes_discard(Changes *changes, ChangeKind kind)
{
	ExecClearTuple(changes->slot);
	if (changes->queues[kind] != NULL)
		tuplestore_end(changes->queues[kind]);
	changes->queues[kind] = NULL;
}

/* Copies into a row the columns that a change sets. */
void
changes_apply(const Changes *changes, ChangeKind kind, RowValues change, RowValues row)
{
	ListCell *cell;

	foreach(cell, changes->columns[kind])
	{
		row.values[lfirst_int(cell) - 1] = change.values[lfirst_int(cell) - 1];
		row.nulls[lfirst_int(cell) - 1] = change.nulls[lfirst_int(cell) - 1];
	}
}

/* What SQL calls a kind of change. */
const char *
change_verb(ChangeKind kind)
{
	return kind == CHANGE_INSERT ? "insert" : kind == CHANGE_DELETE ? "delete" : "update";
}

/* A row of NULLs. */
RowValues
row_values_create(const ColumnMap *map)
{
	RowValues row = {palloc0(map->desc->natts * sizeof(Datum)),
					 palloc(map->desc->natts * sizeof(bool))};

	memset(row.nulls, true, map->desc->natts * sizeof(bool));
	return row;
}

/* A row's name in a message: "the version of key (id)=(1) that begins at 2025-03-01". */
char *
version_text(const ColumnMap *map, RowValues row)
{
	const MetaAttribute *start = &map->form.meta[META_VALID_FROM];
	Datum key[INDEX_MAX_KEYS];
	bool key_nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < map->nkeys; i++)
	{
		key[i] = row.values[map->columns[i].attnum - 1];
		key_nulls[i] = row.nulls[map->columns[i].attnum - 1];
	}
	return psprintf("the version of key %s that begins at %s", key_text(map, key, key_nulls),
					row.nulls[start->attnum - 1]
						? "null"
						: value_text(start->type, row.values[start->attnum - 1]));
}
