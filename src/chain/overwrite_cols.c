/*
 * overwrite_cols.c
 *	  overwrite_cols: every version holds the value of the key's last event that is no deletion.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"
#include "miscadmin.h"

/* Whether the run has moved, added or dropped an event in time that was merged before. */
static bool
rewrites_the_past(const Carrier *carrier)
{
	const Chain *chain = carrier->chain;
	int kept = 0;

	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		if (carry_is_intact(carrier, version))
			kept++;
		else if (bucket_of(carrier->map->calendar, version->from).start <
				 carrier->rules->merged_until)
			return true;
	}
	return kept < chain->stored.count;
}

/* The version from which on events can supply the key's value: a partial one outlives versions. */
static Version *
first_to_look_at(const Carrier *carrier, Version *last, int column)
{
	Version *first = last;

	while (carrier->map->columns[column].is_partial &&
		   carry_predecessor(carrier->chain, first) != NULL)
		first--;
	return first;
}

/* Whether the event that supplied the stored value may be gone, or may count no longer. */
static bool
may_have_lost_supply(const Carrier *carrier, const Version *first, const Version *last, int column)
{
	const RowArray *stored = &carrier->chain->stored;

	if (carry_is_pruned(carrier, first->from, INSTANT_MAX))
		return true;
	if (carrier->map->columns[column].is_partial)
		return rewrites_the_past(carrier);
	if (!carry_is_intact(carrier, last))
		return true;
	for (const Row *later = last->stored + 1; later < stored->rows + stored->count; later++)
	{
		if (later->packed->kind == ROW_VERSION)
			return true;
	}
	return false;
}

/* The row that has the key's value in a column. NULL stands for a row of NULLs. */
static Row *
find_value(const Carrier *carrier, Version *last, int column)
{
	const RowArray *rows = &carrier->chain->stored;
	Row *stored = rows->count > 0 ? &rows->rows[rows->count - 1] : NULL;
	Version *first = first_to_look_at(carrier, last, column);
	Supply supply = carry_find(carrier, first, last, column, INSTANT_MAX);
	bool is_lost = supply.event == NULL && may_have_lost_supply(carrier, first, last, column);
	bool is_as_stored = stored != NULL &&
						(supply.event ? carry_confirms(carrier, supply, stored, column) : !is_lost);
	Instant since = supply.event ? supply.event->bucket.end : carry_start(carrier, first);

	/* The versions may go back further than the stored rows at hand. */
	if (supply.event == NULL && carrier->map->columns[column].is_partial &&
		!carry_has_own_event(carrier, first, column, INSTANT_MAX))
		since = carry_earliest(carrier);

	if (carry_has_applied(carrier, since, INSTANT_MAX))
		since = INSTANT_MAX;
	else if (is_as_stored || !carry_require(carrier, since, INSTANT_MAX))
		return stored;
	else
		supply = carry_find(carrier, first, last, column, since);

	if (supply.event != NULL)
		return expired_vet(carrier, supply, column);

	/* Nothing has supplied it since the key came alive, unless the source has lost such rows. */
	return carry_has_own_event(carrier, first, column, since) && (is_lost || first->stored == NULL)
			   ? expired_value(carrier, first, column, stored)
			   : stored;
}

/* Sets the overwrite_cols of all versions, or says in the chain which rows that takes. */
void
carry_overwrites(const Carrier *carrier)
{
	const ColumnMap *map = carrier->map;
	Chain *chain = carrier->chain;
	Row **suppliers = palloc(map->ncolumns * sizeof(Row *));
	int last = chain->count - 1;
	int kept = 0;

	/* With a row gone, the key's last version may be one that is not at hand. */
	for (int i = 0; i < chain->count; i++)
		kept +=
			chain->versions[i].stored != NULL &&
			chain->versions[i].is_marker == (chain->versions[i].stored->packed->kind == ROW_MARKER);
	chain->needs_whole |= !chain->is_whole && kept < chain->stored.count;

	while (last >= 0 && chain->versions[last].is_marker)
		last--;
	for (int i = map->nkeys; i < map->ncolumns && last >= 0; i++)
	{
		if (map->columns[i].carry == CARRY_OVERWRITE)
			suppliers[i] = find_value(carrier, &chain->versions[last], i);
	}

	for (Version *version = chain->versions; version < chain->versions + chain->count && last >= 0;
		 version++)
	{
		Row *own = NULL;

		CHECK_FOR_INTERRUPTS();
		for (int i = map->nkeys; i < map->ncolumns; i++)
		{
			if (map->columns[i].carry != CARRY_OVERWRITE)
				continue;
			version->row = with_value(map, version->row, &own, suppliers[i], i);
			chain->needs_whole |= !chain->is_whole && version->stored != NULL &&
								  !same_value(map, version->stored, suppliers[i], i);
		}
	}
}
