/*
 * changes.c
 *	  The changes that wait to be written, in one queue for each kind.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "write/changes.h"

/* Undo journals store these. */
const char *const change_names[] = {"delete", "shrink", "replace", "grow", "insert", NULL};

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
	return changes;
}

/* Queues a row in the target's order of columns. "stored" is NULL for an insertion. */
void
changes_put(Changes *changes, ChangeKind kind, const Datum *values, const bool *nulls,
			const Row *stored)
{
	TupleTableSlot *slot = changes->slot;
	int natts = changes->map->desc->natts;

	if (changes->queues[kind] == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(changes->context);

		changes->queues[kind] = tuplestore_begin_heap(false, false, work_mem);
		MemoryContextSwitchTo(previous);
	}
	memcpy(slot->tts_values, values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, natts * sizeof(bool));
	slot->tts_isnull[natts] = slot->tts_isnull[natts + 1] = stored == NULL;
	if (stored != NULL)
	{
		slot->tts_values[natts] = ObjectIdGetDatum(stored->packed->table);
		slot->tts_values[natts + 1] = PointerGetDatum(&stored->packed->tid);
		changes->earliest_end = Min(changes->earliest_end, stored->packed->until);
	}
	tuplestore_putvalues(changes->queues[kind], slot->tts_tupleDescriptor, slot->tts_values,
						 slot->tts_isnull);
}

/* Reads the next change of a kind into changes->slot. */
bool
changes_next(Changes *changes, ChangeKind kind, Oid *table, ItemPointer tid)
{
	TupleTableSlot *slot = changes->slot;
	int natts = changes->map->desc->natts;

	CHECK_FOR_INTERRUPTS();
	if (!tuplestore_gettupleslot(changes->queues[kind], true, false, slot))
		return false;
	slot_getallattrs(slot);
	if (kind != CHANGE_INSERT)
	{
		*table = DatumGetObjectId(slot->tts_values[natts]);
		*tid = *(ItemPointer) DatumGetPointer(slot->tts_values[natts + 1]);
	}
	return true;
}

/* Frees the queue of a kind that has been written. */
void
changes_discard(Changes *changes, ChangeKind kind)
{
	ExecClearTuple(changes->slot);
	tuplestore_end(changes->queues[kind]);
	changes->queues[kind] = NULL;
}
