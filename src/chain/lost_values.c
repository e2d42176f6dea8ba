/*
 * lost_values.c
 *	  Notes where update_cols and overwrite_cols may depend on rows that have left the source.
 *
 * Such a value is that of a version's last row. Most of those have folded, so the target does not
 * say which row gave it. A late row can then go wrong in two ways:
 *
 * 	- It folds too, and replaces the value of a later row that is gone.
 * 	- It splits the version. The stored value belongs to the later part, and the rows of the earlier
 * 	  part are gone.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"
#include "miscadmin.h"

/* The last row that the source has of a version, or NULL. It may be a recalled one. */
static const Event *
last_event(const Carrier *carrier, const Version *version, int column)
{
	return carry_find(carrier, version, version, column, INSTANT_MIN).event;
}

/* Whether a version has the tracked values of a stored row, so that its rows could fold there. */
static bool
continues(const ColumnMap *map, const Version *version, Row *stored)
{
	return !version->is_marker && stored->packed->kind == ROW_VERSION &&
		   row_difference(map, version->row, stored, COMPARE_TRACKED) < 0;
}

/* Whether a later version has taken over another part of a stored row, with its value. */
static bool
has_passed_value_on(const Carrier *carrier, const Version *version, Row *stored, int column)
{
	const Chain *chain = carrier->chain;
	Instant end = Min(stored->packed->until, carrier->rules->merged_until);

	for (const Version *later = version + 1;
		 later < chain->versions + chain->count && later->from < end; later++)
	{
		if (continues(carrier->map, later, stored) &&
			same_value(carrier->map, later->row, stored, column))
			return true;
	}
	return false;
}

/* "stored" is the first stored row that ends after the version begins, or the end of those. */
static void
note_column(const Carrier *carrier, Version *version, Row *stored, int column)
{
	const ColumnMap *map = carrier->map;
	Chain *chain = carrier->chain;
	const Row *end = chain->stored.rows + chain->stored.count;
	const Event *event = last_event(carrier, version, column);

	if (event == NULL || event->is_recalled)
	{
		if (chain->unvalued == NULL && map->columns[column].carry == CARRY_UPDATE && stored < end &&
			stored->packed->at <= version->from && continues(map, version, stored) &&
			has_passed_value_on(carrier, version, stored, column))
			chain->unvalued = version;
		return;
	}

	while (stored < end && stored->packed->until <= event->at)
		stored++;
	if (stored < end && stored->packed->at <= event->at && continues(map, version, stored) &&
		!same_value(map, version->row, stored, column))
		version->revalued = (TimeRange){event->at + 1, Min(version->until, stored->packed->until)};
}

/* Sets "unvalued" in a chain that has its carried values, and "revalued" in its versions. */
void
carry_note_doubts(const Carrier *carrier)
{
	const ColumnMap *map = carrier->map;
	Chain *chain = carrier->chain;
	Row *stored = chain->stored.rows;
	int last = chain->count - 1;

	if (!map->tracks || chain->needs_more ||
		ranges_hull(carrier->rules->merged).start >= carrier->rules->merged_until)
		return;
	while (last >= 0 && chain->versions[last].is_marker)
		last--;

	for (int i = 0; i <= last; i++)
	{
		Version *version = &chain->versions[i];

		CHECK_FOR_INTERRUPTS();
		while (stored < chain->stored.rows + chain->stored.count &&
			   stored->packed->until <= version->from)
			stored++;
		for (int j = map->nkeys; j < map->ncolumns && !version->is_marker; j++)
		{
			const Column *column = &map->columns[j];

			if (!column->is_partial &&
				(column->carry == CARRY_UPDATE || (column->carry == CARRY_OVERWRITE && i == last)))
				note_column(carrier, version, stored, j);
		}
	}
}

/* Refuses a final chain in which a version has kept a value that may not be its own. */
void
chain_require_values(const ColumnMap *map, const Chain *chain)
{
	if (chain->unvalued == NULL)
		return;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot tell the update_cols of key %s before %s",
			   row_key_text(map, chain->unvalued->row),
			   instant_text(map->calendar->type, chain->unvalued->until)),
		errdetail(
			"A late row splits a version there. The stored values may stem from the later part, and the rows of the earlier part have left the source."),
		errhint(
			"Keep the source's rows for as long as late ones can come. To let this run pass, pass force => true; to let all pass, set the option lookback."));
}
