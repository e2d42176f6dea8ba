/*
 * chain_index.h
 *	  Finds the index that leads to a key's versions.
 */
#ifndef SCD2_CHAIN_INDEX_H
#define SCD2_CHAIN_INDEX_H

#include "definition/column_map.h"
#include "utils/relcache.h"

/* An index on the key's columns, in any order, and then valid_from. */
typedef struct ChainIndex
{
	Relation relation;
	int key_column[INDEX_MAX_KEYS]; /* for each of its leading columns, the map's */
} ChainIndex;

extern bool chain_index_open(const ColumnMap *map, Relation table, ChainIndex *index);
extern bool chain_index_is_unique(const ColumnMap *map, const ChainIndex *index);
extern bool target_has_index(const ColumnMap *map);

#endif
