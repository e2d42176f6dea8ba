/*
 * target_rows.c
 *	  Direct access to a target's rows: by their place.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_class.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "read/hypertable.h"
#include "read/page_scan.h"
#include "read/target_leaf.h"
#include "read/target_rows.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

typedef struct LeafEntry
{
	Oid relid;
	Leaf *leaf;
} LeafEntry;

const MetaColumn stored_metas[] = {META_VALID_FROM, META_VALID_TO, META_IS_DELETED,
								   META_IS_CURRENT};

/* Opens a map's target. Partitions are opened as they are needed. */
TargetRows *
target_rows_open(const ColumnMap *map)
{
	TargetRows *stored = palloc0(sizeof(TargetRows));

	stored->map = map;
	stored->root = column_map_open_relation(map);
	stored->context = CurrentMemoryContext;
	stored->values = palloc(map->ncolumns * sizeof(Datum));
	stored->nulls = palloc(map->ncolumns * sizeof(bool));
	initStringInfo(&stored->buffer);
	return stored;
}

/* Closes the target, its partitions and their indexes, and keeps the locks. */
void
target_rows_close(TargetRows *stored)
{
	ListCell *cell;

	foreach(cell, stored->leaves)
	{
		Leaf *leaf = lfirst(cell);

		if (leaf->bounded != NULL)
		{
			index_endscan(leaf->by_key);
			index_endscan(leaf->bounded);
		}
		if (leaf->index.relation != NULL)
			index_close(leaf->index.relation, NoLock);
		ExecDropSingleTupleTableSlot(leaf->slot);
		table_close(leaf->table, NoLock);
	}
	stored->leaves = stored->probed = NIL;
	table_close(stored->root, NoLock);
}

/* The leaf for a table, or NULL if it is not open. */
Leaf *
find_open_leaf(const TargetRows *stored, Oid relid)
{
	Leaf *first = stored->leaves ? linitial(stored->leaves) : NULL;
	LeafEntry *entry;

	if (first == NULL || RelationGetRelid(first->table) == relid)
		return first;
	entry =
		stored->later_leaves ? hash_search(stored->later_leaves, &relid, HASH_FIND, NULL) : NULL;
	return entry ? entry->leaf : NULL;
}

static void
add_leaf(TargetRows *stored, Oid relid, Leaf *leaf)
{
	HASHCTL entries = {
		.keysize = sizeof(Oid), .entrysize = sizeof(LeafEntry), .hcxt = stored->context};

	stored->leaves = lappend(stored->leaves, leaf);
	if (list_length(stored->leaves) == 1)
		return;
	if (stored->later_leaves == NULL)
		stored->later_leaves =
			hash_create("scd2 leaves", 16, &entries, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	((LeafEntry *) hash_search(stored->later_leaves, &relid, HASH_ENTER, NULL))->leaf = leaf;
}

/* The leaf for a table that has rows of the target, which it opens if need be. */
Leaf *
find_leaf(TargetRows *stored, Oid relid)
{
	TupleDesc desc = stored->map->desc;
	MemoryContext previous;
	Leaf *leaf = find_open_leaf(stored, relid);

	if (leaf != NULL)
		return leaf;
	if (relation_is_remote(relid))
		elog(ERROR, "the rows of \"%s\" are not on this server", get_rel_name(relid));
	if (get_rel_relkind(relid) != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\", a part of target \"%s\", is not an ordinary table",
					   get_rel_name(relid), get_rel_name(stored->map->target)),
				errhint("Detach it from the target."));

	previous = MemoryContextSwitchTo(stored->context);
	leaf = palloc0(sizeof(Leaf));
	leaf->table = table_open(relid, AccessShareLock);
	leaf->slot = table_slot_create(leaf->table, NULL);
	leaf->attnums = palloc0(desc->natts * sizeof(AttrNumber));
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			leaf->attnums[i] = get_attnum(relid, NameStr(TupleDescAttr(desc, i)->attname));
	}
	add_leaf(stored, relid, leaf);
	MemoryContextSwitchTo(previous);
	return leaf;
}

/* The leaves that can hold a version which is open or ends at "since" or later. */
List *
leaves_since(const ColumnMap *map, Instant since)
{
	List *relids = NIL;
	char *sql;
	ListCell *cell;

	if (!has_subclass(map->target) && get_rel_relkind(map->target) == RELKIND_RELATION)
		return list_make1_oid(map->target);

	/* The planner leaves pruned partitions out of the range table. */
	sql = psprintf("SELECT FROM %s source WHERE %s", relation_sql(map->target),
				   stored_form_since_sql(&map->form, since, "source"));
	foreach(cell, query_plan(query_analyze(sql), sql)->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_PARTITIONED_TABLE)
			relids = list_append_unique_oid(relids, entry->relid);
	}
	refuse_compressed_chunks(map->target, relids);
	return relids;
}

static bool
any_has_rows(TargetRows *stored, List *relids)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, relids)
	{
		Leaf *leaf = find_leaf(stored, lfirst_oid(cell));
		TableScanDesc scan =
			table_beginscan_strat(leaf->table, GetActiveSnapshot(), 0, NULL, true, false);

		found = table_scan_getnextslot(scan, ForwardScanDirection, leaf->slot);
		table_endscan(scan);
		if (found)
			break;
	}
	return found;
}

/* Looks at the partitions of open versions first, so as to leave old ones unread. */
bool
target_is_empty(const ColumnMap *map)
{
	TargetRows *stored = target_rows_open(map);
	bool has_rows = any_has_rows(stored, leaves_since(map, INSTANT_MAX)) ||
					any_has_rows(stored, leaves_since(map, INSTANT_MIN));
	target_rows_close(stored);
	return !has_rows;
}

/* Gives a row in the target's order of columns. Its values last until the next call. */
void
target_row_fetch(TargetRows *stored, Oid table, ItemPointer tid, Datum *values, bool *nulls)
{
	Leaf *leaf = find_leaf(stored, table);

	if (!table_tuple_fetch_row_version(leaf->table, tid, GetActiveSnapshot(), leaf->slot))
		refuse_changed_row(stored->map->target);
	slot_getallattrs(leaf->slot);
	for (int i = 0; i < stored->map->desc->natts; i++)
		values[i] = leaf_value(leaf, i + 1, &nulls[i]);
}

/* Waits for other writers of a row, and fails if one has changed it. */
void
target_row_lock(TargetRows *stored, Oid table, ItemPointer tid)
{
	Leaf *leaf = find_leaf(stored, table);
	TM_FailureData failure;

	if (table_tuple_lock(leaf->table, tid, GetActiveSnapshot(), leaf->slot,
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive, LockWaitBlock, 0,
						 &failure) != TM_Ok)
		refuse_changed_row(stored->map->target);
}

/* Raises the error for a row that someone else has changed. The run can be tried again. */
void
refuse_changed_row(Oid target)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a row of target \"%s\" was changed during the run", get_rel_name(target)),
			errhint("Nothing was written. Run it again."));
}

/* Completes a header, and leaves the values of the row in the leaf's slot in the map's order. */
void
leaf_values(TargetRows *stored, const Leaf *leaf, PackedRow *header)
{
	const ColumnMap *map = stored->map;
	Datum flags[2];
	bool nulls[2];

	flags[0] = leaf_value(leaf, map->form.meta[META_IS_DELETED].attnum, &nulls[0]);
	flags[1] = leaf_value(leaf, map->form.meta[META_IS_CURRENT].attnum, &nulls[1]);
	stored_header_read_flags(map, flags, nulls, header);
	for (int i = 0; i < map->ncolumns; i++)
		stored->values[i] = leaf_value(leaf, map->columns[i].attnum, &stored->nulls[i]);
}

/* Whether one of the map's columns is an expression of the target's, which takes a query. */
bool
computes_stored_values(const ColumnMap *map)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].stored_sql != NULL && map->columns[i].attnum == InvalidAttrNumber)
			return true;
	}
	return false;
}

/* Has a scan of a target without children give each row's values in the map's order. */
void
want_stored_row(PageScan *pages, const ColumnMap *map, Datum *values, bool *nulls,
				StoredMetas *metas)
{
	for (int i = 0; i < map->ncolumns; i++)
		page_scan_want(pages, map->columns[i].attnum, &values[i], &nulls[i]);
	for (int i = 0; i < NSTORED_METAS; i++)
		page_scan_want(pages, map->form.meta[stored_metas[i]].attnum, &metas->values[i],
					   &metas->nulls[i]);
}
