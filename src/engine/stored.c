/*
 * stored.c
 *	  Direct access to a target's rows: by their place, and by key through an index.
 *
 * SQL cannot probe an index for a key that may hold NULLs, since IS NOT DISTINCT FROM is no index
 * condition. A scan key can.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "citus/citus.h"
#include "compat.h"
#include "definition/target.h"
#include "engine/stored.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "storage/bufmgr.h"
#include "util/progress.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* A probe walks back from a key's last version, but past this many it descends again. */
#define MAX_LATER_VERSIONS 3

/* The target, or one of its partitions or children. */
typedef struct Leaf
{
	Relation table;
	TupleTableSlot *slot;
	AttrNumber *attnums; /* its own, for each of the target's */

	ChainIndex index;
	IndexScanDesc scan;
	ScanKey keys;		/* equality for each column of the key, then a bound */
	ScanKeyData before; /* the two bounds to choose from */
	ScanKeyData from;
	bool is_descending;
} Leaf;

struct Stored
{
	const Layout *layout;
	MemoryContext context;
	Relation root; /* open throughout, so that the user's SQL cannot alter it */
	List *leaves;
	List *probed; /* the leaves in which to probe */
	double rows;  /* an estimate, in those */
	Datum *values;
	bool *nulls;
	StringInfoData packed;
};

Stored *
stored_open(const Layout *layout)
{
	Stored *stored = palloc0(sizeof(Stored));

	stored->layout = layout;
	stored->root = layout_open_relation(layout);
	stored->context = CurrentMemoryContext;
	stored->values = palloc(layout->ncolumns * sizeof(Datum));
	stored->nulls = palloc(layout->ncolumns * sizeof(bool));
	initStringInfo(&stored->packed);
	return stored;
}

void
stored_close(Stored *stored)
{
	ListCell *cell;

	foreach(cell, stored->leaves)
	{
		Leaf *leaf = lfirst(cell);

		if (leaf->scan != NULL)
			index_endscan(leaf->scan);
		if (leaf->index.relation != NULL)
			index_close(leaf->index.relation, NoLock);
		ExecDropSingleTupleTableSlot(leaf->slot);
		table_close(leaf->table, NoLock);
	}
	stored->leaves = stored->probed = NIL;
	table_close(stored->root, NoLock);
}

static Leaf *
find_leaf(Stored *stored, Oid relid)
{
	TupleDesc desc = stored->layout->desc;
	MemoryContext previous;
	Leaf *leaf;
	ListCell *cell;

	foreach(cell, stored->leaves)
	{
		if (RelationGetRelid(((Leaf *) lfirst(cell))->table) == relid)
			return lfirst(cell);
	}
	citus_refuse(relid, "direct access to rows");
	if (get_rel_relkind(relid) != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\", a part of target \"%s\", is not an ordinary table",
					   get_rel_name(relid), get_rel_name(stored->layout->target)),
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
	stored->leaves = lappend(stored->leaves, leaf);
	MemoryContextSwitchTo(previous);
	return leaf;
}

/* The leaves that can hold a version which is open or ends at "since" or later. */
static List *
leaves_since(const Layout *layout, Instant since)
{
	List *relids = NIL;
	char *sql;
	ListCell *cell;

	if (!has_subclass(layout->target) && get_rel_relkind(layout->target) == RELKIND_RELATION)
		return list_make1_oid(layout->target);

	/* The planner leaves pruned partitions out of the range table. */
	sql = psprintf("SELECT FROM %s source WHERE %s", relation_sql(layout->target),
				   stored_since_sql(layout, since, "source"));
	foreach(cell, query_plan(query_analyze(sql), sql)->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_PARTITIONED_TABLE)
			relids = list_append_unique_oid(relids, entry->relid);
	}
	return relids;
}

static bool
any_has_rows(Stored *stored, List *relids)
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
stored_is_empty(const Layout *layout)
{
	Stored *stored;
	bool has_rows;

	if (citus_is_distributed(layout->target))
		return !target_has_rows(layout->target);

	stored = stored_open(layout);
	has_rows = any_has_rows(stored, leaves_since(layout, INSTANT_MAX)) ||
			   any_has_rows(stored, leaves_since(layout, INSTANT_MIN));
	stored_close(stored);
	return !has_rows;
}

/* A column of the row in the leaf's slot, by the target's attnum. */
static inline Datum
leaf_value(const Leaf *leaf, AttrNumber attnum, bool *is_null)
{
	AttrNumber own = attnum ? leaf->attnums[attnum - 1] : InvalidAttrNumber;

	*is_null = own == InvalidAttrNumber || leaf->slot->tts_isnull[own - 1];
	return *is_null ? 0 : leaf->slot->tts_values[own - 1];
}

/* Gives a row in the target's order of columns. Its values last until the next call. */
void
stored_fetch(Stored *stored, Oid table, ItemPointer tid, Datum *values, bool *nulls)
{
	Leaf *leaf = find_leaf(stored, table);

	if (!table_tuple_fetch_row_version(leaf->table, tid, GetActiveSnapshot(), leaf->slot))
		refuse_changed_row(stored->layout->target);
	slot_getallattrs(leaf->slot);
	for (int i = 0; i < stored->layout->desc->natts; i++)
		values[i] = leaf_value(leaf, i + 1, &nulls[i]);
}

/* Waits for other writers of a row, and fails if one has changed it. */
void
stored_lock(Stored *stored, Oid table, ItemPointer tid)
{
	Leaf *leaf = find_leaf(stored, table);
	TM_FailureData failure;

	if (table_tuple_lock(leaf->table, tid, GetActiveSnapshot(), leaf->slot,
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive, LockWaitBlock, 0,
						 &failure) != TM_Ok)
		refuse_changed_row(stored->layout->target);
}

void
refuse_changed_row(Oid target)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a row of target \"%s\" was changed during the run", get_rel_name(target)),
			errhint("Nothing was written. Run it again."));
}

static void
init_scan_key(ScanKey key, Relation index, int position, StrategyNumber strategy)
{
	Oid type = index->rd_opcintype[position];
	Oid comparison =
		get_opfamily_member(index->rd_opfamily[position], type, type, (int16) strategy);

	ScanKeyEntryInitialize(key, 0, position + 1, strategy, InvalidOid,
						   index->rd_indcollation[position], get_opcode(comparison), 0);
}

static bool
prepare_leaf(Stored *stored, Leaf *leaf)
{
	int nkeys = stored->layout->nkeys;
	Relation index;

	if (leaf->scan != NULL)
		return true;
	if (!chain_index_open(stored->layout, leaf->table, &leaf->index))
		return false;

	index = leaf->index.relation;
	leaf->keys = palloc((nkeys + 1) * sizeof(ScanKeyData));
	for (int i = 0; i < nkeys; i++)
		init_scan_key(&leaf->keys[i], index, i, BTEqualStrategyNumber);
	init_scan_key(&leaf->before, index, nkeys, BTLessStrategyNumber);
	init_scan_key(&leaf->from, index, nkeys, BTGreaterEqualStrategyNumber);
	leaf->is_descending = (index->rd_indoption[nkeys] & INDOPTION_DESC) != 0;
	leaf->scan = compat_index_beginscan(leaf->table, index, GetActiveSnapshot(), nkeys + 1);
	return true;
}

/* Returns whether versions that reach "since" can all be found through indexes. */
bool
stored_prepare_probes(Stored *stored, Instant since)
{
	MemoryContext previous = MemoryContextSwitchTo(stored->context);
	bool possible = true;
	ListCell *cell;

	stored->probed = NIL;
	stored->rows = 0;
	foreach(cell, leaves_since(stored->layout, since))
	{
		Leaf *leaf = find_leaf(stored, lfirst_oid(cell));
		BlockNumber pages;
		double rows;
		double all_visible;

		if (RelationGetNumberOfBlocks(leaf->table) == 0)
			continue;
		estimate_rel_size(leaf->table, NULL, &pages, &rows, &all_visible);
		stored->rows += rows;
		stored->probed = lappend(stored->probed, leaf);
		possible &= prepare_leaf(stored, leaf);
	}
	MemoryContextSwitchTo(previous);
	return possible;
}

/* How many rows a scan would read in place of each descent of an index. */
double
stored_rows_per_probe(const Stored *stored)
{
	return stored->rows / Max(list_length(stored->probed), 1);
}

static void
descend(const Stored *stored, Leaf *leaf, const ScanKeyData *bound, Instant at)
{
	Oid type = stored->layout->calendar->type;
	ScanKey last = &leaf->keys[stored->layout->nkeys];

	*last = *bound;
	last->sk_argument =
		instant_to_datum(type, type == DATEOID ? instant_add(at, USECS_PER_DAY - 1) : at);
	index_rescan(leaf->scan, leaf->keys, stored->layout->nkeys + 1, NULL, 0);
}

/* The times and the place of the row in the leaf's slot. */
static pg_attribute_always_inline PackedRow
leaf_header(const Layout *layout, const Leaf *leaf)
{
	Datum times[2];
	bool nulls[2];
	PackedRow header;

	slot_getallattrs(leaf->slot);
	times[0] = leaf_value(leaf, layout->role[ROLE_VALID_FROM].attnum, &nulls[0]);
	times[1] = leaf_value(leaf, layout->role[ROLE_VALID_TO].attnum, &nulls[1]);
	header = stored_header(layout, times, nulls);
	header.table = RelationGetRelid(leaf->table);
	header.tid = leaf->slot->tts_tid;
	return header;
}

/* Completes a header, and leaves the row's values in the layout's order. */
static inline void
leaf_values(Stored *stored, const Leaf *leaf, PackedRow *header)
{
	const Layout *layout = stored->layout;
	const RoleColumn *flag = &layout->role[ROLE_IS_DELETED];
	bool is_null;
	Datum is_deleted = leaf_value(leaf, flag->attnum, &is_null);

	if (!is_null && flag->type != BOOLOID)
	{
		char *word = TextDatumGetCString(is_deleted);

		is_deleted = DirectFunctionCall1(boolin, CStringGetDatum(word));
		pfree(word);
	}
	if (!is_null && DatumGetBool(is_deleted))
		header->kind = ITEM_MARKER;
	for (int i = 0; i < layout->ncolumns; i++)
		stored->values[i] = leaf_value(leaf, layout->columns[i].attnum, &stored->nulls[i]);
}

/* Does for a target without children what scan_target() does, at half the executor's cost. */
bool
stored_scan(const Layout *layout, TimeRange window, Grouper *grouper)
{
	Stored *stored = stored_open(layout);
	Leaf *leaf = find_leaf(stored, layout->target);
	TableScanDesc scan = table_beginscan(leaf->table, GetActiveSnapshot(), 0, NULL);
	bool saw_later = false;
	int64 count = 0;

	while (table_scan_getnextslot(scan, ForwardScanDirection, leaf->slot))
	{
		PackedRow header = leaf_header(layout, leaf);

		CHECK_FOR_INTERRUPTS();
		progress_count(++count);
		if (header.until < window.start)
			continue;
		if (header.at >= window.end && window.end != INSTANT_MAX)
		{
			saw_later = true;
			continue;
		}
		leaf_values(stored, leaf, &header);
		grouper_add(grouper, stored->values, stored->nulls, &header);
	}
	table_endscan(scan);
	stored_close(stored);
	return saw_later;
}

/* Appends the scan's next row to the array, and returns it. */
static const PackedRow *
probe_next(Stored *stored, Leaf *leaf, bool forward, RowArray *rows)
{
	const Layout *layout = stored->layout;
	MemoryContext previous = MemoryContextSwitchTo(stored->context);
	bool found = index_getnext_slot(
		leaf->scan, forward != leaf->is_descending ? ForwardScanDirection : BackwardScanDirection,
		leaf->slot);
	StringInfo packed = &stored->packed;
	PackedRow header;
	PackedRow *item;

	MemoryContextSwitchTo(previous);
	if (!found)
		return NULL;
	CHECK_FOR_INTERRUPTS();
	header = leaf_header(layout, leaf);
	leaf_values(stored, leaf, &header);

	packed->len = 0;
	pack_others(layout, stored->values, stored->nulls, header.at, packed);
	item = palloc(sizeof(PackedRow) + packed->len);
	*item = header;
	item->size = packed->len;
	item->data = memcpy(item + 1, packed->data, packed->len);
	rows_append(rows, packed_key_create(layout, stored->values, stored->nulls, packed), item);
	return item;
}

static void
probe_leaf(Stored *stored, Leaf *leaf, TimeRange window, RowArray *rows)
{
	int first = rows->count;
	const PackedRow *item;

	descend(stored, leaf, &leaf->before, INSTANT_MAX);
	while ((item = probe_next(stored, leaf, false, rows)) != NULL && item->at >= window.end)
	{
		if (rows->count - first <= MAX_LATER_VERSIONS)
			continue;
		rows->count = first;
		descend(stored, leaf, &leaf->from, window.end);
		while ((item = probe_next(stored, leaf, true, rows)) != NULL && item_is_empty(item))
			;
		descend(stored, leaf, &leaf->before, window.end);
		item = probe_next(stored, leaf, false, rows);
		break;
	}

	while (item != NULL && (item->at >= window.start || item_is_empty(item)))
		item = probe_next(stored, leaf, false, rows);
	/* The next one may be a duplicate. */
	if (item != NULL && !chain_index_is_unique(stored->layout, &leaf->index))
		probe_next(stored, leaf, false, rows);
}

/* A key's rows that begin in a window, the last one before it, and the first one after it. */
RowArray
stored_probe(Stored *stored, const PackedKey *key, TimeRange window)
{
	int nkeys = stored->layout->nkeys;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	RowArray rows = {0};
	ListCell *cell;

	foreach(cell, stored->probed)
	{
		Leaf *leaf = lfirst(cell);

		if (foreach_current_index(cell) == 0)
			unpack_key(stored->layout, key, values, nulls);
		for (int i = 0; i < nkeys; i++)
		{
			leaf->keys[i].sk_argument = values[leaf->index.key_column[i]];
			leaf->keys[i].sk_flags =
				nulls[leaf->index.key_column[i]] ? SK_ISNULL | SK_SEARCHNULL : 0;
		}
		probe_leaf(stored, leaf, window, &rows);
	}
	rows_sort(&rows);
	return stored_trim(rows, window);
}

/*
 * Cuts sorted rows down to what stored_probe() promises. Then a broken chain gives the same result
 * whether its rows came from probes or from a scan.
 */
RowArray
stored_trim(RowArray rows, TimeRange window)
{
	int first = 0;
	int end = rows.count;

	for (int i = 1; i < rows.count && rows.rows[i].item->at < window.start; i++)
	{
		if (!item_is_empty(rows.rows[i].item) && rows.rows[i].item->at != rows.rows[i - 1].item->at)
			first = i;
	}
	for (int i = rows.count - 2; i >= first && rows.rows[i].item->at >= window.end; i--)
	{
		if (!item_is_empty(rows.rows[i].item))
			end = i + 1;
	}
	return first == 0 && end == rows.count
			   ? rows
			   : (RowArray){rows.rows + first, end - first, end - first};
}
