/*
 * expired.c
 *	  What a key's first version inherits from versions that have expired.
 *
 * Source rows in expired time start no version, but they still say what "as before" stands for.
 * If none of them does, the source may have been trimmed. Then the value is left only in the
 * "heir": a first version that begins no later than the bucket at the limit. A first version that
 * begins later followed a deletion or nothing, so its values are its own.
 *
 * scd2.erase does not ask that expired rows leave the source. So they give no value where the key's
 * first stored row has none.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"
#include "miscadmin.h"

/* Whether a key's first version, if it begins at this instant, can follow one that has expired. */
static bool
expired_may_precede(const ChainRules *rules, Instant at)
{
	return rules->expired_before != INSTANT_MIN &&
		   bucket_of(rules->map->calendar, at).start <= rules->expired_before;
}

/* The stored row that is a key's heir, or NULL. It may be a marker, which repeats its version. */
Row *
expired_heir(const ChainRules *rules, const Chain *chain)
{
	Row *first = chain->stored.count > 0 ? chain->stored.rows : NULL;

	return first != NULL && expired_may_precede(rules, first->packed->at) ? first : NULL;
}

/*
 * Whether the stored value of the first version, in one of update_cols, is that of an event which
 * had folded into it, and now belongs to a later version.
 */
static bool
has_later_value(const Carrier *carrier, int column)
{
	const ColumnMap *map = carrier->map;
	const Version *first = carrier->chain->versions;
	Row *stored = carrier->chain->stored.rows;

	if (map->columns[column].carry != CARRY_UPDATE ||
		!carry_require(carrier, first->until, stored->packed->until))
		return false;
	for (int i = 0; i < carrier->events.count; i++)
	{
		const Event *event = &carrier->events.events[i];
		Row *row;

		if (event->at >= first->until && event->at < stored->packed->until && !event->is_deletion &&
			event_supplies(map, event, column, &row) && same_value(map, row, stored, column) &&
			row_difference(map, partial_fill(map, event, stored, NULL, NULL), stored,
						   COMPARE_TRACKED) < 0)
			return true;
	}
	return false;
}

static bool
may_be_erased(const Carrier *carrier, int column)
{
	const RowArray *stored = &carrier->chain->stored;

	return stored->count == 0 || (same_value(carrier->map, stored->rows, NULL, column) &&
								  !has_later_value(carrier, column));
}

/* The row of a supply, or NULL if that is in expired time and may bring an erased value back. */
Row *
expired_vet(const Carrier *carrier, Supply supply, int column)
{
	if (supply.event->at < carrier->rules->expired_before && !supply.event->only_carries &&
		may_be_erased(carrier, column))
		return NULL;
	return supply.row;
}

/*
 * Finds the row that last supplied a partial column in expired time, or NULL if the key was deleted
 * between then and "at". Returns false if there is neither, or if the chain has to ask for the
 * rows.
 */
static bool
recall(const Carrier *carrier, Instant at, int column, Row **row)
{
	const ChainRules *rules = carrier->rules;
	Instant end = Max(rules->expired_before, bucket_of(carrier->map->calendar, at).start);

	if (rules->recalled.start >= rules->recalled.end || may_be_erased(carrier, column) ||
		!chain_require_rows(rules, carrier->chain, rules->recalled.start, end))
		return false;
	for (int i = carrier->events.count - 1; i >= 0; i--)
	{
		const Event *event = &carrier->events.events[i];

		CHECK_FOR_INTERRUPTS();
		if (event->at < at && event->at >= rules->recalled.start &&
			event_supplies(carrier->map, event, column, row) &&
			(*row == NULL || event->at < rules->expired_before))
			return true;
	}
	return false;
}

/*
 * Completes the filled row of the event that begins a chain. Only a prune needs that: other runs
 * keep what the stored version has inherited.
 */
Row *
expired_fill(const ChainRules *rules, EventArray events, Chain *chain, const Event *event, Row *row)
{
	const ColumnMap *map = rules->map;
	Carrier carrier = {rules, map, events, chain, rules->merged_until};
	Row *own = NULL;

	for (int i = map->nkeys; i < map->ncolumns && rules->pruned->count > 0; i++)
	{
		Row *supplier;

		if (map->columns[i].is_partial && map->columns[i].carry == CARRY_NONE &&
			!event_supplies(map, event, i, &supplier) && recall(&carrier, event->at, i, &supplier))
			row = with_value(map, row, &own, supplier, i);
	}
	return row;
}

/*
 * The row that has the carried value which a version without a predecessor began with. NULL stands
 * for a row of NULLs. "stored" is the row that an heir falls back on, or NULL.
 */
Row *
expired_value(const Carrier *carrier, const Version *version, int column, Row *stored)
{
	const ChainRules *rules = carrier->rules;
	Row *supplier;

	if (rules->expired_before == INSTANT_MIN || version != carrier->chain->versions)
		return NULL;
	if (recall(carrier, version->from, column, &supplier))
		return supplier;
	if (expired_heir(rules, carrier->chain) == NULL || !expired_may_precede(rules, version->from))
		return NULL;
	return has_later_value(carrier, column) ? NULL : stored;
}
