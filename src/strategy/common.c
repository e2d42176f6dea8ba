/*
 * common.c
 *	  The steps that several strategies share.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/problems.h"
#include "strategy/strategy.h"

/* For a strategy that needs to know nothing about the source as a whole. */
void
read_source_plainly(Pass *pass, SourceScan *scan, Grouper *grouper)
{
	scan_source(scan, grouper);
}

/* Refuses a winner that ties with another row, unless the job only counts. */
void
refuse_tie(const Pass *pass, const Event *winner)
{
	if (winner != NULL && winner->rival != NULL && pass->job->purpose != PURPOSE_COUNT)
		winners_refuse_tie(pass->map, winner);
}

/* Counts a key for max_delete_fraction, if it had an open version and no longer has one. */
void
count_deletion(Pass *pass, const Chain *chain)
{
	const Version *last = chain->count > 0 ? &chain->versions[chain->count - 1] : NULL;
	const PackedRow *was_last =
		chain->stored.count > 0 ? chain->stored.rows[chain->stored.count - 1].packed : NULL;

	if (was_last != NULL && was_last->kind == ROW_VERSION && was_last->until == INSTANT_MAX)
		pass->outcome->deleted_keys +=
			last == NULL || last->is_marker || last->until != INSTANT_MAX;
}

/* Keeps the oldest of the stored events that chains have lost, for the guards. */
void
note_loss(Pass *pass, const Chain *chain)
{
	Outcome *outcome = pass->outcome;
	char *key;

	if (chain->lost == NULL || (outcome->lost_key != NULL && outcome->lost_at < chain->lost_at))
		return;
	key = row_key_text(pass->map, chain->lost);
	if (!is_first_loss(outcome, key, chain->lost_at))
		return;
	if (outcome->lost_key != NULL)
		pfree(outcome->lost_key);
	outcome->lost_key = MemoryContextStrdup(pass->context, key);
	outcome->lost_at = chain->lost_at;
}

/* The time in which a key's stored rows matter. */
static TimeRange
key_window(const Pass *pass, EventArray winners)
{
	if (pass->stored.of_all_keys || pass->job->purpose == PURPOSE_VERSIONS || winners.count == 0)
		return pass->stored.window;
	return (TimeRange){winners.events[0].bucket.start,
					   ranges_find(pass->rules.read, winners.events[winners.count - 1].at)->end};
}

/* Refuses what is wrong with a final chain, unless the job only counts. */
void
vet_chain(const Pass *pass, const Chain *chain)
{
	refuse_tie(pass, chain->tie);
	if (pass->map->form.offset != 0 && pass->job->purpose != PURPOSE_COUNT)
		chain_require_room(pass->map, chain);
}

/*
 * Does the work of Strategy.build_chain for a source that keeps its past, except for counting
 * deletions. Without "make_events", the winners are the events. They are returned in "events".
 */
bool
replay_key(Pass *pass, KeyGroup *group, EventMaker make_events, EventArray *events, Chain *chain)
{
	EventArray winners = winners_pick(pass->map, pass->buckets, &group->source);
	TimeRange window = key_window(pass, winners);
	Thoroughness thoroughness = pass->stored.scan_was_short ? LOOKUP_QUICK : LOOKUP_EXACT;

	/* Most keys need only the first of these lookups. */
	for (;;)
	{
		StoredRows stored = stored_lookup(&pass->stored, group, window, thoroughness);
		bool changes;

		if (pass->job->purpose == PURPOSE_DIFFERENCES && chain_find_unusable(stored.rows) != NULL)
			return false;
		*events = make_events ? make_events(pass, winners, stored.rows) : winners;
		changes = chain_compute(&pass->rules, *events, stored, chain);
		if (!stored.is_whole && thoroughness == LOOKUP_QUICK && (changes || chain->needs_more))
			thoroughness = LOOKUP_EXACT;
		else if (chain->needs_whole && !chain->needs_more)
			thoroughness = LOOKUP_WHOLE;
		else
			break;
	}

	if (!chain->needs_more)
	{
		vet_chain(pass, chain);
		if (pass->job->purpose == PURPOSE_WRITE && !pass->job->force &&
			pass->map->def->lookback == NULL && pass->map->def->strategy->has_ranges)
			chain_require_values(pass->map, chain);
		note_loss(pass, chain);
	}
	return true;
}
