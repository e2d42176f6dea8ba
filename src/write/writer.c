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
#include "changes/own_columns.h"
#include "write/bulk.h"
#include "write/chunk_moves.h"
#include "write/statements.h"
#include "write/writer.h"

/* Begins to collect changes. If "journal" is NULL, any entries are left to the target's triggers.
 */
Writer *
writer_begin(const ColumnMap *map, const Journal *journal, bool target_is_empty)
{
	Writer *writer = palloc0(sizeof(Writer));

	writer->map = map;
	writer->was_empty = target_is_empty;
	writer->builder = row_builder_create(map);
	writer->changes = changes_create(map);
	writer->journal = journal;
	writer->is_bulk = bulk_is_possible(map, journal, BULK_ALL_CHANGES);
	writer->inserts_in_bulk = writer->is_bulk || bulk_is_possible(map, journal, BULK_INSERTS);
	writer->is_plain = writer->is_bulk && !defaults_depend_on_order(map);

	if (writer->inserts_in_bulk && target_is_empty)
		writer->stream = bulk_begin_load(writer->changes);
	writer->is_parallel_safe = writer->stream != NULL && bulk_is_parallel_safe(map);
	return writer;
}

/* Notes a change to the row that the writer's builder holds. */
void
writer_put(Writer *writer, ChangeKind kind, const Row *stored)
{
	RowValues row = {writer->builder->values, writer->builder->nulls};
	Changes *changes = writer->changes;

	if (writer->stream != NULL)
	{
		Assert(kind == CHANGE_INSERT);
		bulk_insert(writer->stream, row);
		writer->streamed++;
	}
	else if (stored == NULL)
		changes_put(changes, kind, row, NULL);
	else
	{
		changes_put(changes, kind, row, &(Place){stored->packed->table, stored->packed->tid});
		changes->earliest_end = Min(changes->earliest_end, stored->packed->until);
	}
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

/* A row that moves to another chunk counts as replaced, as one does that changes its partition. */
static void
write_by_statements(Writer *writer, const Following *following, int64 *written)
{
	Changes *arrivals = chunk_moves_split(writer->changes);
	int64 moved[NCHANGE_KINDS] = {0};

	/* The bulk path cannot number its entries on from those of the journal's triggers. */
	statements_write(writer->changes, arrivals ? NULL : following,
					 writer->inserts_in_bulk && writer->journal == NULL, written);
	if (arrivals == NULL)
		return;
	statements_write(arrivals, following, false, moved);
	changes_discard(arrivals, CHANGE_INSERT);
	written[CHANGE_DELETE] -= moved[CHANGE_INSERT];
	written[CHANGE_REPLACE] += moved[CHANGE_INSERT];
}

static bool
only_inserts(const Changes *changes)
{
	for (ChangeKind kind = 0; kind < CHANGE_INSERT; kind++)
	{
		if (changes->queues[kind] != NULL)
			return false;
	}
	return changes->queues[CHANGE_INSERT] != NULL;
}

static void
write_in_bulk(Writer *writer, const Following *following, int64 *written)
{
	if (writer->stream != NULL)
		bulk_end(writer->stream);
	else if (writer->is_bulk)
		bulk_write(writer->changes, writer->journal, written);
	else
		written[CHANGE_INSERT] = bulk_write_inserts(writer->changes, writer->journal);
	following_finish(following);
}

/* Makes all the changes, lets later reads see them, and returns their numbers. */
WriteCounts
writer_finish(Writer *writer)
{
	WriteCounts counts = {0};
	int64 written[NCHANGE_KINDS] = {[CHANGE_INSERT] = writer->streamed};
	const Following *following = following_begin(writer->changes, writer->was_empty);

	progress_phase("writing");
	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		if (writer->changes->queues[kind] != NULL)
			journal_before_writing(writer->journal);
	}
	row_builder_destroy(writer->builder);
	if (writer->is_bulk || writer->stream != NULL ||
		(writer->inserts_in_bulk && only_inserts(writer->changes)))
		write_in_bulk(writer, following, written);
	else
		write_by_statements(writer, following, written);
	query_see_own_writes();

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		if (kind == CHANGE_INSERT)
			counts.inserted += written[kind];
		else if (kind == CHANGE_DELETE)
			counts.deleted += written[kind];
		else
			counts.updated += written[kind];
		changes_discard(writer->changes, kind);
	}
	progress_report(counts.inserted + counts.updated + counts.deleted);
	return counts;
}
