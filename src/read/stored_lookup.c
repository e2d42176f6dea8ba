/*
 * stored_lookup.c
 *	  Gets each key's stored rows for a pass, by one scan or by a probe for each key.
 */
#include "postgres.h"

#include "base/progress.h"
#include "base/ranges.h"
#include "read/stored_lookup.h"
#include "read/target_scan.h"

/* What a probe costs, in scanned rows: when the hash table filters them, and when all are kept. */
#define PROBE_COST_FILTERED 50
#define PROBE_COST_KEPT 20

/* Opens the target for any number of passes. The arguments are as in StoredLookup. */
StoredLookup
stored_lookup_open(const ColumnMap *map, const char *key_filter, bool target_is_empty,
				   bool of_all_keys)
{
	return (StoredLookup){map,
						  key_filter,
						  target_is_empty,
						  target_rows_open(map),
						  spans_whole_chain(map) ? target_rows_open(map) : NULL,
						  of_all_keys};
}

/* Closes the target again. */
void
stored_lookup_close(StoredLookup *lookup)
{
	target_rows_close(lookup->rows);
	if (lookup->all_rows != NULL)
		target_rows_close(lookup->all_rows);
}

/* Before the source is read: sets up a sieve, if keys that are unchanged are of no use. */
void
stored_lookup_sieve(StoredLookup *lookup, Grouper *grouper)
{
	if (lookup->of_the_present && !lookup->target_is_empty && lookup->key_filter == NULL)
		lookup->sieve = sieve_begin(lookup->map, grouper);
}

/*
 * Either adds the target's rows in a window to a grouper that has the source's, or arranges for
 * probes. "deferred" is the number of keys in a later pass, and 0 in the first.
 */
void
stored_lookup_begin(StoredLookup *lookup, TimeRange window, int64 deferred, Grouper *grouper)
{
	bool needs_all_keys = lookup->of_all_keys && deferred == 0;
	double probe_cost = grouper_is_exact(grouper) ? PROBE_COST_FILTERED : PROBE_COST_KEPT;
	double keys = deferred > 0 ? (double) deferred : grouper_key_count(grouper);
	Share *share = grouper_share(grouper);
	bool has_index;

	lookup->window = window;
	lookup->has_index = lookup->probes = lookup->scan_was_short = false;
	if (lookup->target_is_empty || (keys == 0 && !needs_all_keys && lookup->sieve == NULL))
	{
		decline_target_scan(grouper);
		return;
	}

	has_index = probes_prepare(lookup->rows, window.start) &&
				(lookup->all_rows == NULL || probes_prepare(lookup->all_rows, INSTANT_MIN));
	lookup->has_index = has_index;
	if (has_index && !needs_all_keys && !lookup->of_the_present &&
		keys * (share ? share->members : 1) * probe_cost < probes_break_even(lookup->rows))
	{
		lookup->probes = true;
		decline_target_scan(grouper);
		return;
	}

	progress_phase("reading target");
	if (!needs_all_keys)
		grouper_skip_new_keys(grouper);
	if (lookup->of_the_present)
		grouper_skip_unchanged(grouper);
	if (!has_index)
		window = (TimeRange){lookup->all_rows ? INSTANT_MIN : window.start, INSTANT_MAX};
	else if (lookup->of_the_present)
		window.start = INSTANT_MAX;
	lookup->scan_was_short =
		scan_target(lookup->map, window, lookup->key_filter, lookup->sieve, grouper);
	lookup->scan_was_short |= has_index && lookup->of_the_present;
}

/* Whether the scan has brought all that a probe could. Without an index, there are no probes. */
static bool
group_is_whole(const StoredLookup *lookup)
{
	return !lookup->has_index ||
		   (!lookup->probes && !lookup->scan_was_short && lookup->window.start == INSTANT_MIN);
}

/*
 * Whether the first of some rows reaches into a window from before it, so that no event precedes
 * it.
 */
static bool
is_anchored(RowArray rows, TimeRange window)
{
	const PackedRow *first = rows.count > 0 ? rows.rows[0].packed : NULL;

	return first != NULL && first->at < window.start && first->until >= window.start &&
		   !packed_is_empty(first);
}

/*
 * A key's stored rows for events in a window. It gives all of them, whatever was asked for, where
 * only that can tell which version is the first, or what number comes next.
 */
StoredRows
stored_lookup(StoredLookup *lookup, const KeyGroup *group, TimeRange window,
			  Thoroughness thoroughness)
{
	const ColumnMap *map = lookup->map;
	RowArray rows;

	if (thoroughness != LOOKUP_WHOLE && !(lookup->all_rows != NULL && group_is_whole(lookup)))
	{
		bool probes = lookup->probes || (lookup->scan_was_short && thoroughness == LOOKUP_EXACT);

		rows =
			probes ? probe_key(lookup->rows, group->key, window) : rows_trim(group->stored, window);
		if (lookup->all_rows == NULL)
			return (StoredRows){rows, false};
		rows = first_start_restore(map, rows);
		if (is_anchored(rows, window))
			return (StoredRows){rows, false};
	}

	rows = group_is_whole(lookup) ? group->stored
								  : probe_key(lookup->all_rows ? lookup->all_rows : lookup->rows,
											  group->key, (TimeRange){INSTANT_MIN, INSTANT_MAX});
	return (StoredRows){first_start_restore(map, rows), true};
}
