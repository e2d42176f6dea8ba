/*
 * carry.c
 *	  Finds the values of update_cols and overwrite_cols among a key's events.
 *
 * Such a value comes from the last event that supplies it, and most of those have folded. The
 * events that a run applies are mostly enough to tell. Where they are not, the rule names the time
 * in which it must see all events, and the engine reads that.
 *
 * A rule looks at events outside the merged ranges only in the time that it named itself, however
 * much was read for other keys. So a key's result depends on no other key.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"
#include "miscadmin.h"

/* The position of the first event at an instant or after it. */
static int
event_position(EventArray events, Instant at)
{
	int low = 0;
	int high = events.count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (events.events[middle].at < at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Whether an event within a version belongs to it. One that was passed over may never have been
 * merged, and then counts only if it would fold.
 */
static bool
belongs_to(const Carrier *carrier, const Event *event, const Version *version)
{
	const ColumnMap *map = carrier->map;

	if (event->is_deletion || event->fate != EVENT_PASSED)
		return !event->is_deletion && event->fate == EVENT_APPLIED;
	return event->at < carrier->limit && event->bucket.end <= version->until &&
		   row_difference(map,
						  map->has_partial ? partial_fill(map, event, version->row, NULL, NULL)
										   : event->row,
						  version->row, COMPARE_TRACKED) < 0;
}

/* From where on events can give any version a value. */
Instant
carry_earliest(const Carrier *carrier)
{
	const ChainRules *rules = carrier->rules;

	return rules->recalled.start < rules->recalled.end ? rules->recalled.start
													   : rules->expired_before;
}

/* From where on events can give this version a value. */
Instant
carry_start(const Carrier *carrier, const Version *version)
{
	return Max(bucket_of(carrier->map->calendar, version->from).start, carry_earliest(carrier));
}

/*
 * The last supply of a column within some versions that follow each other. It looks at the applied
 * events, and at all others from "since" on.
 */
Supply
carry_find(const Carrier *carrier, const Version *first, const Version *last, int column,
		   Instant since)
{
	const Version *version = last;
	Supply supply = {0};

	for (int i = event_position(carrier->events, last->until) - 1; i >= 0; i--)
	{
		const Event *event = &carrier->events.events[i];

		CHECK_FOR_INTERRUPTS();
		if (event->at < first->from)
			break;
		while (version > first && event->at < version->from)
			version--;
		if (event->fate != EVENT_APPLIED && !event->is_recalled && event->at < since)
			continue;
		if (belongs_to(carrier, event, version) &&
			event_supplies(carrier->map, event, column, &supply.row))
		{
			supply.event = event;
			break;
		}
	}
	return supply;
}

/*
 * Whether the source has the event that began a version, by the same choice of events.
 *
 * An unmerged correction of that event counts if it leaves the column as it was. Otherwise a stale
 * value would stay, and the run that merges the correction would take it for a supplied one.
 */
bool
carry_has_own_event(const Carrier *carrier, const Version *version, int column, Instant since)
{
	int position = event_position(carrier->events, version->from);
	const Event *event = &carrier->events.events[position];
	Row *supplier;

	if (position == carrier->events.count || event->only_carries ||
		(event->fate != EVENT_APPLIED && event->at < since))
		return false;
	if (event->at == version->from && belongs_to(carrier, event, version))
		return true;
	return event->fate == EVENT_PASSED && !event->is_deletion &&
		   event->bucket.start <= version->from && event->at < carrier->limit &&
		   !event_supplies(carrier->map, event, column, &supplier);
}

/*
 * Whether a supply shows that a stored value can stay. An event beyond the run's ranges does not:
 * the same run would not come to it again, and would then judge by another.
 */
bool
carry_confirms(const Carrier *carrier, Supply supply, Row *stored, int column)
{
	return ranges_find(carrier->rules->merged, supply.event->at) != NULL &&
		   same_value(carrier->map, supply.row, stored, column);
}

/* Whether the run has applied all the events in some time. */
bool
carry_has_applied(const Carrier *carrier, Instant start, Instant end)
{
	return ranges_cover(carrier->rules->merged, start, Min(end, carrier->limit));
}

/* Returns whether all the events in some time have been read, and otherwise asks for them. */
bool
chain_require_rows(const ChainRules *rules, Chain *chain, Instant start, Instant end)
{
	if (ranges_cover(rules->read, start, end))
		return true;
	chain->needed = chain->needs_more
						? (TimeRange){Min(chain->needed.start, start), Max(chain->needed.end, end)}
						: (TimeRange){start, end};
	chain->needs_more = true;
	return false;
}

/* The same, as far as events can have left a value in the target. */
bool
carry_require(const Carrier *carrier, Instant start, Instant end)
{
	return chain_require_rows(carrier->rules, carrier->chain, start, Min(end, carrier->limit));
}

/*
 * Whether a version has its stored row, and still holds the same events that earlier runs merged.
 */
bool
carry_is_intact(const Carrier *carrier, const Version *version)
{
	const PackedRow *stored = version->stored ? version->stored->packed : NULL;

	if (stored == NULL || (stored->kind == ROW_MARKER) != version->is_marker)
		return false;

	/* A row that began in an earlier bucket may have its values from an event that it has lost. */
	if (stored->at < version->from &&
		stored->at < bucket_of(carrier->map->calendar, version->from).start)
		return false;
	return version->until == stored->until ||
		   bucket_of(carrier->map->calendar, Min(version->until, stored->until)).start >=
			   carrier->rules->merged_until;
}

/* Whether a row in some time may have been taken out of the source. */
bool
carry_is_pruned(const Carrier *carrier, Instant start, Instant end)
{
	const RangeSet *pruned = carrier->rules->pruned;

	for (int i = 0; i < pruned->count; i++)
	{
		if (pruned->ranges[i].start < end && start < pruned->ranges[i].end)
			return true;
	}
	return false;
}

/* The version that ends where this one begins, unless that is a marker. Otherwise NULL. */
Version *
carry_predecessor(const Chain *chain, Version *version)
{
	if (version == chain->versions || version[-1].is_marker || version[-1].until != version->from)
		return NULL;
	return version - 1;
}
