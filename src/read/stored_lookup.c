/*
 * stored_lookup.c
 *	  Gets each key's stored rows for a pass, by one scan or by a probe for each key.
 */
#include "postgres.h"

#include "base/progress.h"
#include "base/ranges.h"
#include "read/stored_lookup.h"
#include "read/target_scan.h"
#include "utils/guc.h"

/* What a probe costs, in scanned rows: when the hash table filters them, and when all are kept. */
#define PROBE_COST_FILTERED 50
#define PROBE_COST_KEPT 20

/*
 * Either adds the target's rows in a window to a grouper that has the source's, or arranges for
 * probes. "deferred" is the number of keys in a later pass, and 0 in the first.
 */
void
stored_lookup_begin(StoredLookup *lookup, TimeRange window, int64 deferred, Grouper *grouper)
{
	const Job *job = lookup->job;
	bool needs_all_keys = lookup->of_all_keys && deferred == 0;
	double probe_cost = grouper_is_exact(grouper) ? PROBE_COST_FILTERED : PROBE_COST_KEPT;
	double keys = deferred > 0 ? (double) deferred : grouper_key_count(grouper);
	bool has_index;

	lookup->window = window;
	lookup->probes = lookup->scan_was_short = false;
	if (job->target_is_empty || (keys == 0 && !needs_all_keys))
		return;

	has_index = probes_prepare(lookup->rows, window.start);
	if (has_index && !needs_all_keys && !lookup->of_the_present &&
		keys * probe_cost < probes_break_even(lookup->rows))
	{
		lookup->probes = true;
		return;
	}

	progress_phase("reading target");
	if (!needs_all_keys)
		grouper_skip_new_keys(grouper);
	if (lookup->of_the_present)
		grouper_skip_unchanged(grouper);
	if (!has_index)
		window.end = INSTANT_MAX;
	else if (lookup->of_the_present)
		window.start = INSTANT_MAX;
	lookup->scan_was_short = scan_target(job->map, window, job->key_filter, grouper);
	lookup->scan_was_short |= has_index && lookup->of_the_present;
}

/*
 * A key's stored rows around a window, as rows_trim() leaves them. If the scan was short, they are
 * enough only to tell that the key does not change.
 */
RowArray
stored_lookup_quick(StoredLookup *lookup, const KeyGroup *group, TimeRange window)
{
	return lookup->probes ? probe_key(lookup->rows, group->key, window)
						  : rows_trim(group->stored, window);
}

/* The same, with nothing left out. */
RowArray
stored_lookup_exact(StoredLookup *lookup, const KeyGroup *group, TimeRange window)
{
	return lookup->scan_was_short ? probe_key(lookup->rows, group->key, window)
								  : stored_lookup_quick(lookup, group, window);
}
