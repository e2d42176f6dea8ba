/*
 * truncations.c
 *	  Reads the source rows that meet truncated_when.
 *
 * They concern every key, so they are read apart from the others, and no key_filter narrows them.
 */
#include "postgres.h"

#include "base/query.h"
#include "read/selection.h"
#include "read/source_filter.h"
#include "read/truncations.h"

typedef struct TruncationReader
{
	const ColumnMap *map;
	MemoryContext context;
	List *rows;
} TruncationReader;

static void
read_truncation(void *arg, TupleTableSlot *slot)
{
	TruncationReader *reader = arg;
	const ColumnMap *map = reader->map;
	MemoryContext previous;
	StringInfoData data;
	PackedRow *row;
	Instant at;

	/* The scan of all rows refuses those without a proper time. */
	if (slot->tts_isnull[map->ncolumns])
		return;
	at = instant_from_datum(map->calendar->type, slot->tts_values[map->ncolumns]);
	if (TIMESTAMP_NOT_FINITE(at))
		return;

	previous = MemoryContextSwitchTo(reader->context);
	initStringInfo(&data);
	(void) pack_others(map, slot->tts_values, slot->tts_isnull, at, &data);
	row = palloc(sizeof(PackedRow));
	*row = (PackedRow){.data = data.data, .at = at, .size = data.len, .kind = ROW_DELETION};
	reader->rows = lappend(reader->rows, row);
	MemoryContextSwitchTo(previous);
}

/* Those in some ranges. */
Truncations *
truncations_read(const ColumnMap *map, const RangeSet *ranges)
{
	const Source *source = map->source;
	char *where = psprintf("%s AND %s", time_condition(map, ranges), source->truncated_when->sql);
	TruncationReader reader = {map, CurrentMemoryContext, NIL};
	Truncations *found = palloc(sizeof(Truncations));
	ListCell *cell;

	for (int part = 0; part < source->nparts; part++)
	{
		Selection rows =
			plan_selection(map, false, list_make1(map->time_sql), source->parts[part].from, where);

		query_execute(rows.plan, rows.sql, read_truncation, &reader);
	}

	*found = (Truncations){palloc(list_length(reader.rows) * sizeof(PackedRow)), 0, ranges_empty()};
	foreach(cell, reader.rows)
	{
		const PackedRow *row = lfirst(cell);

		found->rows[found->count++] = *row;
		ranges_add(found->instants, row->at, row->at + 1);
	}
	return found;
}
