/*
 * target_leaf.h
 *	  The inside of a TargetRows, for the files that read a target below the executor.
 */
#ifndef SCD2_TARGET_LEAF_H
#define SCD2_TARGET_LEAF_H

#include "access/genam.h"
#include "read/chain_index.h"
#include "read/target_rows.h"
#include "utils/hsearch.h"
#include "utils/rel.h"

/* The target, or one of its partitions or children. */
typedef struct Leaf
{
	Relation table;
	TupleTableSlot *slot;
	AttrNumber *attnums; /* its own, for each of the target's */
	int rank;			 /* from 1, among partitions by time; 0 if it may hold any time */

	ChainIndex index;
	IndexScanDesc by_key; /* has no bound, and so finds a NULL valid_from too */
	IndexScanDesc bounded;
	IndexScanDesc scan; /* the one of the two that is in use */
	ScanKey keys;		/* equality for each column of the key, then a bound */
	ScanKeyData before; /* the two bounds to choose from */
	ScanKeyData from;
	bool is_descending;
	bool nulls_come_early; /* a NULL valid_from lies before the key's oldest version */
} Leaf;

struct TargetRows
{
	const ColumnMap *map;
	MemoryContext context;
	Relation root; /* open throughout, so that the user's SQL cannot alter it */
	List *leaves;
	HTAB *later_leaves; /* all but the first, by OID; NULL until there are any */
	List *probed;		/* the leaves in which to probe */
	double rows;		/* an estimate, in those */
	Datum *values;
	bool *nulls;
	StringInfoData buffer;
};

extern Leaf *find_open_leaf(const TargetRows *stored, Oid relid);
extern Leaf *find_leaf(TargetRows *stored, Oid relid);
extern List *leaves_since(const ColumnMap *map, Instant since);
extern void leaf_values(TargetRows *stored, const Leaf *leaf, PackedRow *header);

/* partition_order.c */
extern void rank_leaves(TargetRows *stored);

/* A column of the row in the leaf's slot, by the target's attnum. */
static inline Datum
leaf_value(const Leaf *leaf, AttrNumber attnum, bool *is_null)
{
	AttrNumber own = attnum ? leaf->attnums[attnum - 1] : InvalidAttrNumber;

	*is_null = own == InvalidAttrNumber || leaf->slot->tts_isnull[own - 1];
	return *is_null ? 0 : leaf->slot->tts_values[own - 1];
}

/* The times and the place of the row in the leaf's slot. */
static pg_attribute_always_inline PackedRow
leaf_header(const ColumnMap *map, const Leaf *leaf)
{
	Datum times[2];
	bool nulls[2];
	PackedRow header;

	slot_getallattrs(leaf->slot);
	times[0] = leaf_value(leaf, map->form.meta[META_VALID_FROM].attnum, &nulls[0]);
	times[1] = leaf_value(leaf, map->form.meta[META_VALID_TO].attnum, &nulls[1]);
	header = stored_header(map, times, nulls);
	header.table = RelationGetRelid(leaf->table);
	header.tid = leaf->slot->tts_tid;
	return header;
}

#endif
