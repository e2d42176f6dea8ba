/*
 * partition_order.c
 *	  Ranks the leaves of a target that is partitioned by time.
 *
 * A key's versions do not overlap, so valid_from and valid_to put them in the same order. Once a
 * probe has met a version that begins after its window, the later partitions have nothing for it.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "read/target_leaf.h"
#include "utils/partcache.h"
#include "utils/typcache.h"

static bool
is_ranged_by_time(const StoredForm *form, PartitionKey key)
{
	return key != NULL && key->strategy == PARTITION_STRATEGY_RANGE &&
		   (key->partattrs[0] == form->meta[META_VALID_FROM].attnum ||
			key->partattrs[0] == form->meta[META_VALID_TO].attnum) &&
		   key->partopfamily[0] ==
			   lookup_type_cache(form->time_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

/* Sets the rank of the open leaves. The default partition may hold any time, and gets none. */
void
rank_leaves(TargetRows *stored)
{
	PartitionDesc partitions;

	if (!is_ranged_by_time(&stored->map->form, RelationGetPartitionKey(stored->root)))
		return;
	partitions = RelationGetPartitionDesc(stored->root, true);
	for (int i = 0; i < partitions->nparts; i++)
	{
		Oid relid = partitions->oids[i];
		List *relids = partitions->is_leaf[i] ? list_make1_oid(relid)
											  : find_all_inheritors(relid, NoLock, NULL);
		ListCell *cell;

		if (i == partitions->boundinfo->default_index)
			continue;
		foreach(cell, relids)
		{
			Leaf *leaf = find_open_leaf(stored, lfirst_oid(cell));

			if (leaf != NULL)
				leaf->rank = i + 1;
		}
	}
}
