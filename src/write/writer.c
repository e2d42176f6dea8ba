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
#include "write/bulk.h"
#include "write/statements.h"
#include "write/writer.h"

/* Begins to collect changes. "journal" may be NULL. */
Writer *
writer_begin(const ColumnMap *map, const Journal *journal, bool target_is_empty)
{
	Writer *writer = palloc0(sizeof(Writer));

	writer->map = map;
	writer->journal = journal;
	writer->builder = row_builder_create(map);
	writer->changes = changes_create(map);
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

	if (writer->bulk != NULL)
	{
		Assert(kind == CHANGE_INSERT);
		bulk_insert(writer->bulk, builder->values, builder->nulls);
		writer->counts.inserted++;
		return;
	}

	changes_put(writer->changes, kind, builder->values, builder->nulls, stored);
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

/* Makes all the changes, lets later reads see them, and returns their numbers. */
WriteCounts
writer_finish(Writer *writer)
{
	WriteCounts *counts = &writer->counts;

	progress_phase("writing");
	if (!writer->is_plain)
		statements_lock_rows(writer->changes, writer->builder->stored);
	row_builder_destroy(writer->builder);

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		int64 *count = kind == CHANGE_INSERT   ? &counts->inserted
					   : kind == CHANGE_DELETE ? &counts->deleted
											   : &counts->updated;

		if (writer->changes->queues[kind] == NULL)
			continue;
		if (writer->is_plain && writer->bulk == NULL)
			writer->bulk = bulk_begin(writer->map);
		*count += writer->is_plain ? bulk_write(writer->bulk, writer->changes, kind)
								   : statements_write(writer->changes, kind, writer->journal);
		progress_report(counts->inserted + counts->updated + counts->deleted);
		changes_discard(writer->changes, kind);
	}
	if (writer->bulk != NULL)
		bulk_end(writer->bulk);
	query_see_own_writes();
	return *counts;
}
