/*
 * first_start.c
 *	  first_valid_from: a key's first version may begin before its event.
 *
 * The chain rules go by the event. So a stored first version gets its own instant back before they
 * run, and the start is moved again afterwards.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "chain/chain.h"
#include "definition/row_expression.h"

/* INSTANT_MAX for NULL. */
static Instant
evaluate_instant(const ColumnMap *map, const RowExpression *expression, Row *row)
{
	bool is_null;
	Datum value;

	row_unpack(map, row);
	value = row_expression_evaluate(expression, row->values, row->nulls, &is_null);
	return is_null ? INSTANT_MAX : instant_from_datum(map->calendar->type, value);
}

/* The same rows, but the first has the instant of its event if its start was moved. */
RowArray
first_start_restore(const ColumnMap *map, RowArray stored)
{
	const PackedRow *packed = stored.count > 0 ? stored.rows[0].packed : NULL;
	MovedRow *moved;
	Instant own;
	Row *rows;

	if (map->own_instant == NULL || packed == NULL || packed->kind != ROW_VERSION)
		return stored;
	own = evaluate_instant(map, map->own_instant, &stored.rows[0]);
	if (own <= packed->at || own >= packed->until ||
		(stored.count > 1 && own >= stored.rows[1].packed->at))
		return stored;

	moved = palloc(sizeof(MovedRow));
	*moved = (MovedRow){*packed, packed->at};
	moved->packed.at = own;
	moved->packed.flags |= ROW_START_MOVED;
	rows = memcpy(palloc_rows(stored.count, sizeof(Row)), stored.rows, stored.count * sizeof(Row));
	rows[0].packed = &moved->packed;
	return (RowArray){rows, stored.count, stored.count};
}

/* Whether the oldest stored row shows that the key had versions before it, which have expired. */
static bool
follows_expired_versions(const ChainRules *rules, Row *oldest)
{
	const ColumnMap *map = rules->map;

	if (rules->expired_before == INSTANT_MIN)
		return false;
	return oldest->packed->kind == ROW_MARKER || oldest->packed->at <= rules->expired_before ||
		   (map->stores_first_start && Max(evaluate_instant(map, map->first_start, oldest),
										   rules->expired_before) < packed_start(oldest->packed));
}

/* Sets where the first version of a built chain begins. */
void
first_start_move(const ChainRules *rules, Chain *chain)
{
	const ColumnMap *map = rules->map;
	Version *first = chain->versions;
	Row *oldest = chain->stored.count > 0 ? chain->stored.rows : NULL;
	Instant earliest = rules->expired_before;

	if (chain->count == 0 || first->is_marker)
		return;
	if (oldest != NULL && first->from == oldest->packed->at)
		first->start = packed_start(oldest->packed);
	if (!chain->is_whole || (packed_is_stored(first->row->packed) && !map->stores_first_start))
		return;
	if (oldest != NULL && follows_expired_versions(rules, oldest))
		return;

	/* Expired time is not taken anew, but a start that was there already may stay. */
	if (oldest != NULL)
		earliest = Min(earliest, packed_start(oldest->packed));
	first->start =
		Min(first->from, Max(evaluate_instant(map, map->first_start, first->row), earliest));
}
