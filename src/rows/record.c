/*
 * record.c
 *	  Rows of one key as a run of bytes, in which they wait, spill and travel.
 *
 * A row is a RowHead, a StoredHead if it is a stored one, and then its data, unless that of the row
 * before it serves.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "rows/pack.h"
#include "rows/record.h"

/* A key with more goes into several records, which keeps each far from the 1 GB limit. */
#define MAX_RECORD_SIZE (256 * 1024)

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

static inline StoredHead
stored_head(const PackedRow *row)
{
	return (StoredHead){row->until, row->table, row->tid, row->flags};
}

static inline void
append_row(StringInfo buffer, const PackedRow *row, const char **last_data)
{
	bool repeats_data = row->data == *last_data;

	*(RowHead *) extend(buffer, sizeof(RowHead)) =
		(RowHead){row->at, row->size, row->kind, repeats_data};
	if (packed_is_stored(row))
		*(StoredHead *) extend(buffer, sizeof(StoredHead)) = stored_head(row);
	if (repeats_data)
		return;
	memcpy(extend(buffer, row->size), row->data, row->size);
	align(buffer);
	*last_data = row->data;
}

/* Appends a record of one row to a buffer that holds only records. */
void
record_append(const ColumnMap *map, const Datum *values, const bool *nulls, const PackedRow *header,
			  StringInfo buffer)
{
	ptrdiff_t start = buffer->len;
	Packer out = packer_begin(map, buffer);
	uint32 size = 0;
	ptrdiff_t head;

	packer_take(&out, sizeof(Record));
	packer_put_key(&out, map, values, nulls);
	head = (char *) packer_take(&out, sizeof(RowHead)) - buffer->data;
	if (packed_is_stored(header))
		*(StoredHead *) packer_take(&out, sizeof(StoredHead)) = stored_head(header);
	if (header->kind != ROW_DEFERRED_KEY)
	{
		ptrdiff_t data = out.next - buffer->data;

		packer_put_others(&out, map, values, nulls, header->at);
		size = (uint32) (out.next - buffer->data - data);
		packer_pad_to(&out, MAXALIGN(out.next));
	}
	packer_end(&out);
	*(RowHead *) (buffer->data + head) = (RowHead){header->at, size, header->kind};
	*(Record *) (buffer->data + start) =
		(Record){(uint32) (buffer->len - start), (uint32) (head - start - sizeof(Record))};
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
		PackedRow parts[2];

		if (row->kind == ROW_UNCHANGED)
		{
			split_unchanged(row, &parts[0], &parts[1]);
			append_row(buffer, &parts[0], &last_data);
			append_row(buffer, &parts[1], &last_data);
		}
		else if (packed_is_repeated(row))
		{
			for (int i = 0; i < row->repeats; i++)
			{
				repeated_row(row, i, &parts[0]);
				append_row(buffer, &parts[0], &last_data);
			}
		}
		else
			append_row(buffer, row, &last_data);
		*rows = row->next;
	} while (*rows != NULL && buffer->len < MAX_RECORD_SIZE);
	*(Record *) buffer->data = (Record){buffer->len, key->size};
	return (Record *) buffer->data;
}
