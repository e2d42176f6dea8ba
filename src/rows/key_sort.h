/*
 * key_sort.h
 *	  Sorts things by their keys, as the target's index does.
 */
#ifndef SCD2_KEY_SORT_H
#define SCD2_KEY_SORT_H

#include "rows/row.h"

typedef struct KeySort KeySort;

/* What was put in. It lasts until the sort advances. */
typedef struct SortedKey
{
	const Datum *values;
	const bool *nulls;
	int64 number;
	const char *bytes; /* not aligned */
	size_t size;
} SortedKey;

extern SortSupport key_order_create(const ColumnMap *map);
extern KeySort *key_sort_begin(const ColumnMap *map, int kilobytes);
extern void key_sort_put(KeySort *sort, const PackedKey *key, int64 number, const char *bytes,
						 size_t size);
extern void key_sort_perform(KeySort *sort);
extern const SortedKey *key_sort_next(KeySort *sort);
extern bool key_sort_equal(KeySort *sort, const PackedKey *a, const PackedKey *b);
extern void key_sort_end(KeySort *sort);

#endif
