/*
 * key_table.h
 *	  A hash table from a key's bytes to its rows, which drops source rows that lose their bucket.
 */
#ifndef SCD2_KEY_TABLE_H
#define SCD2_KEY_TABLE_H

#include "rows/key_bloom.h"
#include "rows/record.h"

/* So many rows are looked up together, so that their cache misses overlap. */
#define KEY_TABLE_BATCH 64

typedef struct KeyEntry
{
	struct KeyEntry *next; /* in order of arrival, which is also the order in memory */
	PackedRow *rows;	   /* the latest arrival first */
	PackedRow *newest;	   /* the leader of the latest bucket */
						   /* A PackedKey follows. */
} KeyEntry;

#define ENTRY_KEY(entry) ((PackedKey *) ((KeyEntry *) (entry) + 1))

typedef struct KeyTable
{
	const ColumnMap *map;
	bool skips_new_keys;
	bool pairs_unchanged; /* for current state */
	const KeyBloom *kept; /* keys that are neither skipped as new nor as unchanged; or NULL */
	bool is_full;
	int64 count; /* of keys */
	int64 rows;
	KeyEntry *first;
	int prefetched_keys; /* at a time, once they are listed; a power of two */

	const char *key_at_hand;
	uint32 size_at_hand;
	Datum *values; /* scratch, for two rows */
	bool *nulls;

	/* What key_table_reset() frees. */
	MemoryContext context;
	struct keys_hash *keys;
	struct leaders_hash *leaders;
	KeyEntry **last;
	KeyEntry *latest;	/* that a record was for */
	bool repeats_order; /* the last batch's keys mostly came in their first order */
	char *free_space;
	size_t free_bytes;
	size_t block_size;
} KeyTable;

extern KeyTable *key_table_create(const ColumnMap *map);
extern int64 key_table_add(KeyTable *table, const char *records, size_t size, Calendar *buckets);
extern void key_table_expect(KeyTable *table, double keys);
extern KeyEntry **key_table_entries(KeyTable *table, bool skip_unchanged, int64 *count);
extern const PackedRow *key_entry_take_rows(KeyEntry *entry);
extern void key_table_prefetch(const KeyTable *table, KeyEntry *const *entries, int64 position,
							   int64 count);
extern void key_table_reset(KeyTable *table);

#endif
