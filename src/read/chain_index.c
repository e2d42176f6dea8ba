/*
 * chain_index.c
 *	  Finds the index that leads to a key's versions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_am_d.h"
#include "read/chain_index.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

/* Columns go by name, since a partition may have them in another order. */
static bool
indexes_column(Relation table, Relation index, int position, const char *name, Oid type,
			   Oid collation)
{
	return index->rd_index->indkey.values[position] == get_attnum(RelationGetRelid(table), name) &&
		   index->rd_opfamily[position] ==
			   lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf &&
		   index->rd_indcollation[position] == collation;
}

/* The planner's tests for a usable index, and then ours. */
static bool
index_serves(const ColumnMap *map, Relation table, ChainIndex *candidate)
{
	Relation index = candidate->relation;
	Form_pg_index form = index->rd_index;
	Bitmapset *found = NULL;

	if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		form->indnkeyatts <= map->nkeys || RelationGetIndexPredicate(index) != NIL)
		return false;
	if (form->indcheckxmin &&
		!TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
							   TransactionXmin))
		return false;

	for (int position = 0; position < map->nkeys; position++)
	{
		for (int i = 0; i < map->nkeys; i++)
		{
			const Column *column = &map->columns[i];

			if (indexes_column(table, index, position, column->name, column->type.type,
							   column->type.collation))
			{
				candidate->key_column[position] = i;
				found = bms_add_member(found, i);
			}
		}
	}
	return bms_num_members(found) == map->nkeys &&
		   indexes_column(table, index, map->nkeys, map->def->meta[META_VALID_FROM],
						  map->calendar->type, InvalidOid);
}

/* Opens an index of the target, or of one of its partitions. The caller closes it. */
bool
chain_index_open(const ColumnMap *map, Relation table, ChainIndex *index)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		index->relation = index_open(lfirst_oid(cell), AccessShareLock);
		if (index_serves(map, table, index))
			return true;
		index_close(index->relation, AccessShareLock);
	}
	index->relation = NULL;
	return false;
}

/* Whether it rules out two versions of a key with one valid_from. */
bool
chain_index_is_unique(const ColumnMap *map, const ChainIndex *index)
{
	Form_pg_index form = index->relation->rd_index;

	return form->indisunique && form->indnullsnotdistinct && form->indnkeyatts == map->nkeys + 1;
}

/* Whether the target itself has an index that leads to a key's versions. */
bool
target_has_index(const ColumnMap *map)
{
	Relation table = table_open(map->target, AccessShareLock);
	ChainIndex index;
	bool found = chain_index_open(map, table, &index);

	if (found)
		index_close(index.relation, NoLock);
	table_close(table, NoLock);
	return found;
}
