/*
 * record.h
 *	  Rows of one key as a run of bytes, for temporary files.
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

typedef struct RowReader
{
	const char *next; /* aligned */
	const char *end;
	const char *last_data;
} RowReader;

extern Record *record_of_values(const ColumnMap *map, const Datum *values, const bool *nulls,
								const PackedRow *header, StringInfo buffer);
extern Record *record_of_rows(const PackedKey *key, const PackedRow **rows, StringInfo buffer);
extern bool record_next_row(RowReader *reader, PackedRow *row);

static inline RowReader
record_reader(const Record *record)
{
	return (RowReader){RECORD_ROWS(record), (const char *) record + record->size};
}

#endif
