/*
 * journal_writer.c
 *	  Notes a run's changes in the undo journal, as either path makes them.
 */
#include "postgres.h"

#include "base/query.h"
#include "catalog/pg_type.h"
#include "changes/row_builder.h"
#include "executor/spi.h"
#include "journal/image_reader.h"
#include "journal/journal_writer.h"
#include "journal/packed_images.h"
#include "utils/builtins.h"

/* Enough to make the INSERT cost nothing, and little for scd2.erase to unpack. */
#define ROW_BYTES (128 * 1024)

struct JournalWriter
{
	Journal journal;
	const ColumnMap *map;
	MemoryContext context;

	ChangeKind kind;	 /* of the changes in the packer */
	ImagePacker *packer; /* NULL until the first change */
	int64 position;		 /* of the next row */
};

/* Begins a run's part of a journal, in the current memory context. */
JournalWriter *
journal_writer_begin(const Journal *journal, const ColumnMap *map)
{
	JournalWriter *writer = palloc0(sizeof(JournalWriter));

	writer->journal = *journal;
	writer->map = map;
	writer->context = CurrentMemoryContext;
	return writer;
}

/*
 * The attnums that the journal keeps for a kind of change. Undo looks only at what scd2 writes, but
 * a deleted row must come back with its surrogate key and its notes.
 */
List *
journal_writer_columns(const JournalWriter *writer, ChangeKind kind)
{
	TupleDesc desc = writer->map->desc;
	List *attnums = NIL;

	if (kind != CHANGE_DELETE)
		return written_columns(writer->map, CHANGE_INSERT);
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped && !TupleDescAttr(desc, i)->attgenerated)
			attnums = lappend_int(attnums, i + 1);
	}
	return attnums;
}

/* The target is being read or written, so this must leave the active snapshot as it is. */
static void
store_packed(JournalWriter *writer)
{
	ImagePacker *packer = writer->packer;
	Oid types[] = {TEXTARRAYOID, BYTEAOID};
	Datum values[] = {packer->names, packer_images(packer)};
	int result;

	if (packer->count == 0)
		return;
	SPI_connect();
	result = SPI_execute_with_args(
		psprintf(
			"INSERT INTO %s (run_id, change, position, columns, images) VALUES (%lld, '%s', %lld, $1, $2)",
			relation_sql(writer->journal.relid), (long long) writer->journal.run_id,
			change_names[writer->kind], (long long) writer->position),
		lengthof(types), types, values, NULL, false, 0);
	if (result < 0)
		elog(ERROR, "could not write the undo journal: %s", SPI_result_code_string(result));
	SPI_finish();
	writer->position += 1 + packer->count;
	packer_reset(packer);
}

/* Notes one change. Those of a kind must come together. An image that the kind lacks is NULL. */
void
journal_writer_note(JournalWriter *writer, ChangeKind kind, const RowValues *before,
					const RowValues *after)
{
	if (unlikely(writer->packer == NULL || kind != writer->kind))
	{
		MemoryContext previous = MemoryContextSwitchTo(writer->context);

		if (writer->packer != NULL)
			store_packed(writer);
		writer->kind = kind;
		writer->packer = packer_create(writer->map->desc, journal_writer_columns(writer, kind),
									   before != NULL, after != NULL);
		MemoryContextSwitchTo(previous);
	}
	packer_add(writer->packer, before, after);
	if (writer->packer->buffer.len >= ROW_BYTES)
		store_packed(writer);
}

/* Stores the last changes, and how to read them all. A run that wrote nothing leaves no trace. */
void
journal_writer_end(JournalWriter *writer)
{
	if (writer->packer == NULL)
		return;
	store_packed(writer);
	journal_put(writer->journal.relid, writer->journal.run_id, "settings",
				image_settings(writer->journal.relid, writer->map->desc));
}
