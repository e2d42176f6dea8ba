/*
 * writer.c
 *	  Collects a run's changes, and makes them in an order in which versions never overlap.
 *
 * Changes wait in one tuplestore per kind until all keys are done. So the guards can refuse before
 * anything is written, and a constraint across keys sees old versions closed before new ones come.
 */
#include "postgres.h"

#include "base/progress.h"
#include "base/query.h"
#include "base/ranges.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/guc.h"
#include "write/writer.h"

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

/* Begins to collect changes. "journal" may be NULL. */
Writer *
writer_begin(const ColumnMap *map, const Journal *journal, bool target_is_empty)
{
	Writer *writer = palloc0(sizeof(Writer));

	writer->map = map;
	writer->journal = journal;
	writer->context = CurrentMemoryContext;
	writer->builder = row_builder_create(map);
	writer->change = MakeSingleTupleTableSlot(change_desc(map), &TTSOpsMinimalTuple);
	writer->earliest_end = INSTANT_MAX;
	writer->is_plain = journal == NULL && bulk_is_possible(map);
	if (writer->is_plain && target_is_empty)
		writer->bulk = bulk_begin(map);
	return writer;
}

/* Notes a change to the row that the writer's builder holds. */
void
writer_put(Writer *writer, ChangeKind kind, const Row *stored)
{
	RowBuilder *builder = writer->builder;
	TupleTableSlot *slot = writer->change;
	int natts = writer->map->desc->natts;

	if (writer->bulk != NULL)
	{
		Assert(kind == CHANGE_INSERT);
		bulk_insert(writer->bulk, builder->values, builder->nulls);
		writer->counts.inserted++;
		return;
	}

	if (writer->changes[kind] == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(writer->context);

		writer->changes[kind] = tuplestore_begin_heap(false, false, work_mem);
		MemoryContextSwitchTo(previous);
	}
	memcpy(slot->tts_values, builder->values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, builder->nulls, natts * sizeof(bool));
	slot->tts_isnull[natts] = slot->tts_isnull[natts + 1] = stored == NULL;
	if (stored != NULL)
	{
		slot->tts_values[natts] = ObjectIdGetDatum(stored->packed->table);
		slot->tts_values[natts + 1] = PointerGetDatum(&stored->packed->tid);
		writer->earliest_end = Min(writer->earliest_end, stored->packed->until);
	}
	tuplestore_putvalues(writer->changes[kind], slot->tts_tupleDescriptor, slot->tts_values,
						 slot->tts_isnull);
}

static void
put_change(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	Writer *writer = arg;

	if (kind == CHANGE_INSERT || kind == CHANGE_REPLACE)
		build_version(writer->builder, version);
	else
	{
		build_from_stored(writer->builder, NULL);
		if (kind != CHANGE_DELETE)
			build_end(writer->builder, version->until);
	}
	writer_put(writer, kind, stored);
}

/* A ChainCallback. */
void
writer_put_chain(void *writer, const Chain *chain)
{
	chain_changes(chain, put_change, writer);
}

/* Reads the next change of a kind into writer->change. */
bool
next_change(Writer *writer, ChangeKind kind, Oid *table, ItemPointer tid)
{
	TupleTableSlot *slot = writer->change;
	int natts = writer->map->desc->natts;

	CHECK_FOR_INTERRUPTS();
	if (!tuplestore_gettupleslot(writer->changes[kind], true, false, slot))
		return false;
	slot_getallattrs(slot);
	if (kind != CHANGE_INSERT)
	{
		*table = DatumGetObjectId(slot->tts_values[natts]);
		*tid = *(ItemPointer) DatumGetPointer(slot->tts_values[natts + 1]);
	}
	return true;
}

/* Makes all the changes, lets later reads see them, and returns their numbers. */
WriteCounts
writer_finish(Writer *writer)
{
	WriteCounts *counts = &writer->counts;

	progress_phase("writing");
	if (!writer->is_plain)
		statements_lock_rows(writer);
	row_builder_destroy(writer->builder);

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		int64 *count = kind == CHANGE_INSERT   ? &counts->inserted
					   : kind == CHANGE_DELETE ? &counts->deleted
											   : &counts->updated;

		if (writer->changes[kind] == NULL)
			continue;
		if (writer->is_plain && writer->bulk == NULL)
			writer->bulk = bulk_begin(writer->map);
		*count += writer->is_plain ? bulk_write(writer, kind) : statements_write(writer, kind);
		progress_report(counts->inserted + counts->updated + counts->deleted);
		ExecClearTuple(writer->change);
		tuplestore_end(writer->changes[kind]);
	}
	if (writer->bulk != NULL)
		bulk_end(writer->bulk);
	query_see_own_writes();
	return *counts;
}
