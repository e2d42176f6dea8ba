/*
 * record.c
 *	  Rows of one key as a run of bytes, for temporary files.
 *
 * A row is a RowHead, a StoredHead if it is a stored one, and then its data, unless that of the row
 * before it serves.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "port/pg_bitutils.h"
#include "rows/record.h"
#include "utils/guc.h"

/* A key with more goes into several records, which keeps each far from the 1 GB limit. */
#define MAX_RECORD_SIZE (256 * 1024)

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

static inline void *
extend(StringInfo buffer, size_t size)
{
	if (unlikely(size >= (size_t) (buffer->maxlen - buffer->len)))
		enlargeStringInfo(buffer, (int) size);
	buffer->len += (int) size;
	return buffer->data + buffer->len - size;
}

/* No byte that goes to a file is left undefined. */
static inline void
align(StringInfo buffer)
{
	int end = (int) MAXALIGN(buffer->len);

	memset(extend(buffer, MAXIMUM_ALIGNOF), 0, MAXIMUM_ALIGNOF);
	buffer->len = end;
}

static inline void
append_head(StringInfo buffer, const PackedRow *row, bool repeats_data)
{
	*(RowHead *) extend(buffer, sizeof(RowHead)) =
		(RowHead){row->at, row->size, row->kind, repeats_data};
	if (packed_is_stored(row))
		*(StoredHead *) extend(buffer, sizeof(StoredHead)) =
			(StoredHead){row->until, row->table, row->tid, row->flags};
}

static inline Record *
close_record(StringInfo buffer, uint32 key_size)
{
	Record *record = (Record *) buffer->data;

	*record = (Record){buffer->len, key_size};
	return record;
}

/* A record of one row. It takes the place of what the buffer held. */
Record *
record_of_values(const ColumnMap *map, const Datum *values, const bool *nulls,
				 const PackedRow *header, StringInfo buffer)
{
	uint32 key_size;
	int head;

	buffer->len = sizeof(Record);
	pack_key(map, values, nulls, buffer);
	key_size = buffer->len - sizeof(Record);

	head = buffer->len;
	append_head(buffer, header, false);
	if (header->kind != ROW_DEFERRED_KEY)
	{
		int start = pack_others(map, values, nulls, header->at, buffer);

		((RowHead *) (buffer->data + head))->size = buffer->len - start;
		align(buffer);
	}
	return close_record(buffer, key_size);
}

/* A record of the first rows of a list. "rows" is left at those that did not fit, or NULL. */
Record *
record_of_rows(const PackedKey *key, const PackedRow **rows, StringInfo buffer)
{
	const char *last_data = NULL;

	buffer->len = sizeof(Record);
	memcpy(extend(buffer, key->size), key->data, key->size);
	do
	{
		const PackedRow *row = *rows;
		PackedRow pair[2];

		if (row->kind == ROW_UNCHANGED)
		{
			split_unchanged(row, &pair[0], &pair[1]);
			row = &pair[0];
		}
		append_head(buffer, row, row->data == last_data);
		if (row->data != last_data)
		{
			memcpy(extend(buffer, row->size), row->data, row->size);
			align(buffer);
		}
		if (row == &pair[0])
			append_head(buffer, &pair[1], true);
		last_data = row->data;
		*rows = row->next;
	} while (*rows != NULL && buffer->len < MAX_RECORD_SIZE);
	return close_record(buffer, key->size);
}

/* The row's data stays in the record. A source row's bucket is not set. */
bool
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
