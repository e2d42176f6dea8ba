/*
 * update_cols.c
 *	  update_cols: a version holds the value of the last event that was folded into it.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"

/* The row that a version's stored row followed without a gap, or NULL. */
Row *
stored_predecessor(const Chain *chain, Row *stored)
{
	if (stored == chain->stored.rows || stored[-1].packed->kind != ROW_VERSION ||
		stored[-1].packed->until != stored->packed->at)
		return NULL;
	return stored - 1;
}

/* The row that has a version's value, given that none of the events from "since" on supplies it. */
static Row *
unsupplied_value(const Carrier *carrier, Version *version, int column, Instant since)
{
	const Version *before = carry_predecessor(carrier->chain, version);
	Row *stored = version->stored;

	if (!carry_has_own_event(carrier, version, column, since))
		return stored && stored->packed->kind == ROW_VERSION ? stored : version->row;

	/* As in partial_fill(), the stored value may come from rows that the source has lost. */
	if (carry_is_intact(carrier, version) &&
		!carry_is_pruned(carrier, version->from, version->until) &&
		!same_value(carrier->map, stored, stored_predecessor(carrier->chain, stored), column))
		return stored;
	return before ? before->row : expired_value(carrier, version, column, stored);
}

/* Whether the stored value is right, as far as it does not come from an applied event. */
static bool
keeps_stored_value(const Carrier *carrier, Version *version, int column, Supply supply)
{
	const ColumnMap *map = carrier->map;
	const Version *before = carry_predecessor(carrier->chain, version);

	if (!carry_is_intact(carrier, version))
		return false;
	if (supply.event != NULL)
		return carry_confirms(carrier, supply, version->stored, column);
	return !carry_is_pruned(carrier, version->from, version->until) &&
		   (!map->columns[column].is_partial ||
			same_value(map, before ? before->row : NULL,
					   stored_predecessor(carrier->chain, version->stored), column));
}

/* The row that has a version's value in a column. NULL stands for a row of NULLs. */
static Row *
find_value(const Carrier *carrier, Version *version, int column)
{
	Supply supply = carry_find(carrier, version, version, column, INSTANT_MAX);
	Instant since = supply.event ? supply.event->bucket.end : carry_start(carrier, version);

	if (carry_has_applied(carrier, since, version->until))
		since = INSTANT_MAX;
	else if (keeps_stored_value(carrier, version, column, supply))
		return version->stored;
	else if (!carry_require(carrier, since, version->until))
		return version->row;
	else
		supply = carry_find(carrier, version, version, column, since);
	return supply.event ? expired_vet(carrier, supply, column)
						: unsupplied_value(carrier, version, column, since);
}

/* Sets the update_cols of each version, or says in the chain which source rows that takes. */
void
carry_updates(const Carrier *carrier)
{
	const ColumnMap *map = carrier->map;
	Chain *chain = carrier->chain;

	for (Version *version = chain->versions; version < chain->versions + chain->count; version++)
	{
		const Version *before = carry_predecessor(chain, version);
		Row *own = NULL;

		if (version->is_marker && before == NULL)
			continue;
		for (int i = map->nkeys; i < map->ncolumns; i++)
		{
			if (map->columns[i].carry == CARRY_UPDATE)
				version->row = with_value(
					map, version->row, &own,
					version->is_marker ? before->row : find_value(carrier, version, i), i);
		}
	}
}
