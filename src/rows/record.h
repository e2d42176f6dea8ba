/*
 * record.h
 *	  Rows of one key as a run of bytes, in which they wait, spill and travel.
 */
#ifndef SCD2_RECORD_H
#define SCD2_RECORD_H

#include "rows/row.h"

/* A key's bytes follow, and then its rows, each part aligned. */
typedef struct Record
{
	uint32 size; /* of the whole */
	uint32 key_size;
} Record;

#define RECORD_KEY(record) ((const char *) (record) + sizeof(Record))
#define RECORD_ROWS(record) (RECORD_KEY(record) + (record)->key_size)

typedef struct RowHead
{
	Instant at;
	uint32 size;
	uint16 kind;
	uint16 repeats_data;
} RowHead;

typedef struct StoredHead
{
	Instant until;
	Oid table;
	ItemPointerData tid;
	uint16 flags;
	uint16 padding[2];
} StoredHead;

typedef struct RowReader
{
	const char *next; /* aligned */
	const char *end;
	const char *last_data;
} RowReader;

extern void record_append(const ColumnMap *map, const Datum *values, const bool *nulls,
						  const PackedRow *header, StringInfo buffer);
extern Record *record_of_rows(const PackedKey *key, const PackedRow **rows, StringInfo buffer);

static inline RowReader
record_reader(const Record *record)
{
	return (RowReader){RECORD_ROWS(record), (const char *) record + record->size};
}

/* The size of the data of a record's first row. */
static inline uint32
record_first_size(const Record *record)
{
	return ((const RowHead *) RECORD_ROWS(record))->size;
}

/* The record after this one, in a run of them. */
static inline const Record *
record_after(const Record *record)
{
	return (const Record *) ((const char *) record + record->size);
}

/* The row's data stays in the record. A source row's bucket is not set. */
static inline bool
record_next_row(RowReader *reader, PackedRow *row)
{
	const RowHead *head = (const RowHead *) reader->next;

	if (reader->next == reader->end)
		return false;
	*row = (PackedRow){.at = head->at, .size = head->size, .kind = head->kind};
	reader->next += sizeof(RowHead);
	if (packed_is_stored(row))
	{
		const StoredHead *stored = (const StoredHead *) reader->next;

		row->until = stored->until;
		row->table = stored->table;
		row->tid = stored->tid;
		row->flags = stored->flags;
		reader->next += sizeof(StoredHead);
	}
	if (!head->repeats_data)
	{
		reader->last_data = reader->next;
		reader->next += MAXALIGN(head->size);
	}
	row->data = reader->last_data;
	return true;
}

#endif
