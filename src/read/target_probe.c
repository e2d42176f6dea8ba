/*
 * target_probe.c
 *	  Finds a key's stored rows through an index.
 *
 * SQL cannot probe an index for a key that may hold NULLs, since IS NOT DISTINCT FROM is no index
 * condition. A scan key can.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/ranges.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "port/pg_bitutils.h"
#include "read/target_leaf.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* A probe walks back from a key's last version, but past this many it descends again. */
#define MAX_LATER_VERSIONS 3

/* Reading a page costs as much as so many rows. Statistics from a first small load say fewer. */
#define MIN_ROWS_PER_PAGE 20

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
prepare_leaf(TargetRows *stored, Leaf *leaf)
{
	int nkeys = stored->map->nkeys;
	Relation index;

	if (leaf->bounded != NULL)
		return true;
	if (!chain_index_open(stored->map, leaf->table, &leaf->index))
		return false;

	index = leaf->index.relation;
	leaf->keys = palloc((nkeys + 1) * sizeof(ScanKeyData));
	for (int i = 0; i < nkeys; i++)
		init_scan_key(&leaf->keys[i], index, i, BTEqualStrategyNumber);
	init_scan_key(&leaf->before, index, nkeys, BTLessStrategyNumber);
	init_scan_key(&leaf->from, index, nkeys, BTGreaterEqualStrategyNumber);
	leaf->is_descending = (index->rd_indoption[nkeys] & INDOPTION_DESC) != 0;
	leaf->nulls_come_early =
		((index->rd_indoption[nkeys] & INDOPTION_NULLS_FIRST) != 0) != leaf->is_descending;
	leaf->by_key = compat_index_beginscan(leaf->table, index, GetActiveSnapshot(), nkeys);
	leaf->bounded = compat_index_beginscan(leaf->table, index, GetActiveSnapshot(), nkeys + 1);
	return true;
}

/* Returns whether versions that reach "since" can all be found through indexes. */
bool
probes_prepare(TargetRows *stored, Instant since)
{
	MemoryContext previous = MemoryContextSwitchTo(stored->context);
	bool possible = true;
	ListCell *cell;

	stored->probed = NIL;
	stored->rows = 0;
	foreach(cell, leaves_since(stored->map, since))
	{
		Leaf *leaf = find_leaf(stored, lfirst_oid(cell));
		BlockNumber pages;
		double rows;
		double all_visible;

		if (RelationGetNumberOfBlocks(leaf->table) == 0)
			continue;
		estimate_rel_size(leaf->table, NULL, &pages, &rows, &all_visible);
		stored->rows += Max(rows, (double) pages * MIN_ROWS_PER_PAGE);
		stored->probed = lappend(stored->probed, leaf);
		possible &= prepare_leaf(stored, leaf);
	}
	if (list_length(stored->probed) > 1)
		rank_leaves(stored);
	MemoryContextSwitchTo(previous);
	return possible;
}

/* How many rows a scan would read in place of each descent of an index. */
double
probes_break_even(const TargetRows *stored)
{
	return stored->rows / Max(list_length(stored->probed), 1);
}

static void
descend(const TargetRows *stored, Leaf *leaf, const ScanKeyData *bound, Instant at)
{
	Oid type = stored->map->calendar->type;
	ScanKey last = &leaf->keys[stored->map->nkeys];

	*last = *bound;
	last->sk_argument =
		instant_to_datum(type, type == DATEOID ? instant_add(at, USECS_PER_DAY - 1) : at);
	index_rescan(leaf->scan = leaf->bounded, leaf->keys, stored->map->nkeys + 1, NULL, 0);
}

static void
descend_to_key(const TargetRows *stored, Leaf *leaf)
{
	index_rescan(leaf->scan = leaf->by_key, leaf->keys, stored->map->nkeys, NULL, 0);
}

/* Appends the scan's next row to the array, and returns it. */
static const PackedRow *
probe_next(TargetRows *stored, Leaf *leaf, bool forward, RowArray *rows)
{
	const ColumnMap *map = stored->map;
	MemoryContext previous = MemoryContextSwitchTo(stored->context);
	bool found = index_getnext_slot(
		leaf->scan, forward != leaf->is_descending ? ForwardScanDirection : BackwardScanDirection,
		leaf->slot);
	StringInfo buffer = &stored->buffer;
	PackedRow header;
	PackedRow *packed;

	MemoryContextSwitchTo(previous);
	if (!found)
		return NULL;
	CHECK_FOR_INTERRUPTS();
	header = leaf_header(map, leaf);
	leaf_values(stored, leaf, &header);

	buffer->len = 0;
	pack_others(map, stored->values, stored->nulls, header.at, buffer);
	packed = palloc(sizeof(PackedRow) + buffer->len);
	*packed = header;
	packed->size = buffer->len;
	packed->data = memcpy(packed + 1, buffer->data, buffer->len);
	rows_append(rows, packed_key_create(map, stored->values, stored->nulls, buffer), packed);
	return packed;
}

static void
probe_leaf(TargetRows *stored, Leaf *leaf, TimeRange window, RowArray *rows)
{
	int first = rows->count;
	const PackedRow *packed;

	if (leaf->nulls_come_early)
	{
		descend_to_key(stored, leaf);
		if ((packed = probe_next(stored, leaf, true, rows)) == NULL ||
			(packed->flags & ROW_NO_START))
			return;
		rows->count = first;
	}

	descend_to_key(stored, leaf);
	while ((packed = probe_next(stored, leaf, false, rows)) != NULL && packed->at >= window.end)
	{
		if (rows->count - first <= MAX_LATER_VERSIONS)
			continue;
		rows->count = first;
		descend(stored, leaf, &leaf->from, window.end);
		while ((packed = probe_next(stored, leaf, true, rows)) != NULL && packed_is_empty(packed))
			;
		descend(stored, leaf, &leaf->before, window.end);
		packed = probe_next(stored, leaf, false, rows);
		break;
	}

	while (packed != NULL && (packed->at >= window.start || packed_is_empty(packed)))
		packed = probe_next(stored, leaf, false, rows);
	/* The next one may be a duplicate. */
	if (packed != NULL && !chain_index_is_unique(stored->map, &leaf->index))
		probe_next(stored, leaf, false, rows);
}

static bool
any_begins_from(const RowArray *rows, int first, Instant at)
{
	for (int i = first; i < rows->count; i++)
	{
		if (rows->rows[i].packed->at >= at && !packed_is_empty(rows->rows[i].packed))
			return true;
	}
	return false;
}

/* A key's rows that begin in a window, the last one before it, and the first one after it. */
RowArray
probe_key(TargetRows *stored, const PackedKey *key, TimeRange window)
{
	int nkeys = stored->map->nkeys;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	RowArray rows = {0};
	int last_rank = INT_MAX;
	ListCell *cell;

	Assert(nkeys < INDEX_MAX_KEYS);

	foreach(cell, stored->probed)
	{
		Leaf *leaf = lfirst(cell);
		int first = rows.count;

		if (leaf->rank > last_rank)
			continue;
		if (foreach_current_index(cell) == 0)
			unpack_key(stored->map, key, values, nulls);
		for (int i = 0; i < nkeys; i++)
		{
			leaf->keys[i].sk_argument = values[leaf->index.key_column[i]];
			leaf->keys[i].sk_flags =
				nulls[leaf->index.key_column[i]] ? SK_ISNULL | SK_SEARCHNULL : 0;
		}
		probe_leaf(stored, leaf, window, &rows);
		if (leaf->rank > 0 && any_begins_from(&rows, first, window.end))
			last_rank = leaf->rank;
	}
	rows_sort(&rows);
	return rows_trim(rows, window);
}
