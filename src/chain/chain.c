/*
 * chain.c
 *	  The chain rules: prune, winners against stored events, folding and chaining.
 *
 * This file touches no relation. It walks one key's source events and stored events in time order,
 * and follows two states: what the key is in the stored chain, and what it is in the new one.
 *
 * An event "folds" if it changes nothing that is tracked, and then leaves no trace in the target.
 * That is what makes a late row hard. Say that the source had A on the 1st and again on the 5th:
 *
 * 	stored		A[1, open)					the A of the 5th has folded
 *
 * Now a row B arrives for the 3rd, and that day is merged. Going by the target alone would give
 *
 * 	wrong		A[1, 3) B[3, open)
 *
 * After the 3rd the old state is A and the new one B, so an event that folded against A may count
 * against B. Wherever the two states differ outside the merged ranges, the source's events there
 * are therefore applied too, until the states agree again:
 *
 * 	right		A[1, 3) B[3, 5) A[5, open)
 *
 * If those source rows have not been read, the chain says so, and the engine reads on.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "chain/chain.h"
#include "chain/problems.h"
#include "miscadmin.h"

/* The start of a stored row, or the end of one that no other follows at once. */
typedef struct StoredEvent
{
	Instant at;
	Row *row;
	bool is_end;
} StoredEvent;

typedef struct Walk
{
	const ChainRules *rules;
	const ColumnMap *map;
	bool can_fold;
	Chain *chain;
	Instant position; /* all before it is decided */
	Row *old_state;	  /* NULL while the key is not alive */
	Version *new_state;
	EventArray source;
} Walk;

/* Rows that are valid for no time are no part of the chain. They are left to scd2.repair. */
static RowArray
without_empty_rows(RowArray stored)
{
	RowArray kept = {0};
	bool any = false;

	for (int i = 0; i < stored.count; i++)
		any |= packed_is_empty(stored.rows[i].packed);
	if (!any)
		return stored;

	for (int i = 0; i < stored.count; i++)
	{
		if (!packed_is_empty(stored.rows[i].packed))
			rows_append(&kept, stored.rows[i].key, stored.rows[i].packed);
	}
	return kept;
}

static int
list_stored_events(RowArray stored, StoredEvent *events)
{
	int count = 0;

	for (int i = 0; i < stored.count; i++)
	{
		Row *row = &stored.rows[i];
		Instant next = i + 1 < stored.count ? row[1].packed->at : INSTANT_MAX;

		events[count++] = (StoredEvent){row->packed->at, row, false};
		if (row->packed->until < next)
			events[count++] = (StoredEvent){row->packed->until, row, true};
	}
	return count;
}

static inline bool
is_deletion(const StoredEvent *event)
{
	return event->is_end || event->row->packed->kind == ROW_MARKER;
}

static inline bool
would_fold(const Walk *walk, Row *row)
{
	return walk->map->tracks && walk->new_state != NULL &&
		   row_difference(walk->map, row, walk->new_state->row, COMPARE_TRACKED) < 0;
}

static bool
states_differ(const Walk *walk)
{
	if (walk->old_state == NULL || walk->new_state == NULL)
		return (walk->old_state == NULL) != (walk->new_state == NULL);
	if (walk->map->tracks)
		return !would_fold(walk, walk->old_state);
	return walk->map->inherits &&
		   row_difference(walk->map, walk->old_state, walk->new_state->row, COMPARE_INHERITED) >= 0;
}

/*
 * Whether the old state can have folded away events that the new one would keep, or have passed on
 * values that the new one would not.
 */
static bool
may_hide_events(const Walk *walk)
{
	bool folds = walk->old_state ? walk->map->tracks : can_delete(walk->map->def);

	return (folds || walk->map->has_partial) && states_differ(walk);
}

/*
 * Whether a stored version now repeats the one before it, or may have inherited from the wrong
 * one. Only its source event can settle that.
 */
static bool
may_fold_now(const Walk *walk, const StoredEvent *event)
{
	return !is_deletion(event) && (walk->map->inherits || would_fold(walk, event->row)) &&
		   states_differ(walk);
}

/* Moves on over time in which nothing is stored, and notes if the source matters there. */
static inline void
skip_to(Walk *walk, Instant until)
{
	if (walk->can_fold &&
		!ranges_cover(walk->rules->read, walk->position, Min(until, walk->rules->merged_until)) &&
		may_hide_events(walk))
		walk->chain->needs_more = true;
}

static inline void
end_version(Walk *walk, Instant at)
{
	Chain *chain = walk->chain;

	if (chain->count > 0 && chain->versions[chain->count - 1].until == INSTANT_MAX)
		chain->versions[chain->count - 1].until = at;
	walk->new_state = NULL;
}

static inline void
begin_version(Walk *walk, Instant at, Row *row, Row *kept, Row *stored, bool is_marker)
{
	Version *version = &walk->chain->versions[walk->chain->count];

	Assert(walk->chain->count == 0 || version[-1].from < at);
	end_version(walk, at);
	*version = (Version){at, INSTANT_MAX, row, kept, stored, is_marker, CHANGE_NONE, at};
	walk->chain->count++;
	walk->new_state = is_marker ? NULL : version;
}

static void
keep_stored_event(Walk *walk, const StoredEvent *event)
{
	const Version *before = walk->new_state;
	Row *row = event->row;

	if (event->is_end)
		end_version(walk, event->at);
	else if (row->packed->kind == ROW_VERSION)
		begin_version(walk, event->at, row, row, row, false);
	else if (before != NULL && before->row != walk->old_state)
		begin_version(walk, event->at, before->row, before->kept, row, true);
	else if (before != NULL || walk->old_state == NULL)
		begin_version(walk, event->at, row, row, row, true);
	/* Otherwise the version that this marker deleted is gone, and the marker goes too. */
}

static inline void
pass_stored_event(Walk *walk, const StoredEvent *event)
{
	walk->old_state = is_deletion(event) ? NULL : event->row;
}

static inline bool
is_revoked(const Walk *walk, const StoredEvent *event)
{
	return walk->rules->revoked->count > 0 && is_deletion(event) &&
		   ranges_find(walk->rules->revoked, event->at) != NULL;
}

/* A stored event in a bucket for which the source has none. */
static void
walk_stored_event(Walk *walk, const StoredEvent *event)
{
	const ChainRules *rules = walk->rules;
	Chain *chain = walk->chain;

	skip_to(walk, event->at);
	if (walk->can_fold && event->at < rules->merged_until && !ranges_find(rules->read, event->at) &&
		(may_hide_events(walk) || may_fold_now(walk, event)))
		chain->needs_more = true;

	if (rules->pruned->count == 0 || !ranges_find(rules->pruned, event->at))
	{
		if (!is_revoked(walk, event))
			keep_stored_event(walk, event);
	}
	else if (chain->lost == NULL && !ranges_find(rules->dumped, event->at) &&
			 !is_revoked(walk, event))
	{
		chain->lost = event->row;
		chain->lost_at = event->at;
	}
	pass_stored_event(walk, event);
	walk->position = event->at + 1;
}

static bool
stored_event_wins(const Walk *walk, const StoredEvent *stored, const Event *event)
{
	const ColumnMap *map = walk->map;

	if (stored->at < event->at || event->is_complete ||
		ranges_find(walk->rules->pruned, stored->at) || is_revoked(walk, stored))
		return false;
	if (stored->at > event->at)
		return true;
	if (is_deletion(stored) || event->row == NULL || map->norder == 0 ||
		same_packed_row(stored->row, event->row))
		return false;

	row_unpack(map, stored->row);
	row_unpack(map, event->row);
	return compare_order(map, stored->row->values, stored->row->nulls, event->row->values,
						 event->row->nulls, true) > 0;
}

/* Whether folding would lose what a stored version holds in a column that left the source. */
static bool
guards_departed_values(const Walk *walk, Row *stored)
{
	const Version *before = walk->new_state;

	return walk->map->has_departed && stored != NULL && stored->packed->kind == ROW_VERSION &&
		   row_difference(walk->map, stored, before->kept ? before->kept : before->row,
						  COMPARE_DEPARTED) >= 0;
}

/*
 * Whether a stored version stays though its event folds. If it repeats the one before it as they
 * are stored, as after scd2.erase, folding would only delete a row that facts may point to.
 */
static bool
is_held_apart(const Walk *walk, Row *stored)
{
	const ChainRules *rules = walk->rules;

	return stored != NULL && stored->packed->kind == ROW_VERSION && walk->old_state != NULL &&
		   walk->old_state->packed->until >= stored->packed->at &&
		   row_difference(walk->map, stored, walk->old_state, COMPARE_TRACKED) < 0 &&
		   rules->is_referenced != NULL && rules->is_referenced(rules->arg);
}

/*
 * Whether a deletion looks like the stored version's own row, overwritten with a flag: it has that
 * row's instant, the source has no other row there, and order_by does not put it later.
 */
static bool
erases_version(const Walk *walk, const Event *event, Row *stored)
{
	const ColumnMap *map = walk->map;

	if (stored == NULL || stored->packed->kind != ROW_VERSION || stored->packed->at != event->at ||
		event->row == NULL || ranges_find(walk->rules->pruned, event->at) != NULL)
		return false;
	for (const Row *row = event->rows.rows; row < event->rows.rows + event->rows.count; row++)
	{
		if (row->packed->at == event->at && row->packed->kind == ROW_SOURCE)
			return false;
	}

	/* Where valid_from is coarser than updated_at, the target may hold the finer time as well. */
	if (map->time_is_cast && map->columns[map->updated_column].attnum != InvalidAttrNumber &&
		!same_value(map, event->row, stored, map->updated_column))
		return false;
	return compare_by_order_by(map, event->row, stored) <= 0;
}

/*
 * The row of an event, with its partial columns filled. "last" is the bucket's last stored event.
 */
static Row *
filled_row(const Walk *walk, Event *event, const StoredEvent *last)
{
	const ChainRules *rules = walk->rules;
	Row *stored = NULL;
	Row *row;

	if (last != NULL && last->at <= event->at && !ranges_find(rules->pruned, last->at))
	{
		event->follows_deletion = is_deletion(last);
		stored = is_deletion(last) ? NULL : last->row;
	}
	else if (last != NULL && last->row == expired_heir(rules, walk->chain) && !last->is_end)
		stored = last->row;

	row = partial_fill(walk->map, event, walk->new_state ? walk->new_state->row : NULL, stored,
					   walk->old_state);
	if (walk->chain->count > 0 || event->follows_deletion)
		return row;
	return expired_fill(rules, walk->source, walk->chain, event, row);
}

static void
apply_source_event(Walk *walk, Event *event, const StoredEvent *stored, int nstored)
{
	const Version *before = walk->new_state;
	Row *place = NULL;
	bool deletion_is_stored = false;

	for (int i = 0; i < nstored; i++)
	{
		deletion_is_stored |= is_deletion(&stored[i]);
		if (!stored[i].is_end && (place == NULL || place->packed->at != event->at))
			place = stored[i].row;
	}
	if (event->rival != NULL && walk->chain->tie == NULL)
		walk->chain->tie = event;

	if (event->is_deletion && walk->chain->eraser == NULL && erases_version(walk, event, place))
		walk->chain->eraser = event;

	if (!event->is_deletion)
	{
		bool same_event =
			place != NULL && place->packed->at == event->at && place->packed->kind == ROW_VERSION;
		Row *row = walk->map->has_partial
					   ? filled_row(walk, event, nstored > 0 ? &stored[nstored - 1] : NULL)
					   : event->row;

		if (!would_fold(walk, row) || guards_departed_values(walk, place) ||
			is_held_apart(walk, place))
			begin_version(walk, event->at, row, same_event ? place : NULL, place, false);
	}
	else if (before != NULL)
	{
		event->deletes_anew = !deletion_is_stored;
		if (walk->map->def->hard_deletes == HARD_DELETES_NEW_RECORD)
			begin_version(walk, event->at, before->row, before->kept, place, true);
		else
			end_version(walk, event->at);
	}
	else if (place != NULL && place->packed->kind == ROW_MARKER &&
			 place->packed->at <= walk->rules->expired_before && walk->old_state == NULL)
	{
		/* The version that this marker ended has expired. */
		begin_version(walk, place->packed->at, place, place, place, true);
	}
}

/* Whether a source event takes part, given the stored events of its bucket. */
static bool
event_applies(const Walk *walk, const Event *event, const StoredEvent *stored, int nstored)
{
	if (!event->is_recalled && ranges_find(walk->rules->merged, event->at) != NULL)
		return true;
	return event->at < walk->rules->merged_until &&
		   (may_hide_events(walk) || (nstored > 0 && may_fold_now(walk, &stored[0])));
}

/* Both inputs are in time order. The stored rows must include the neighbours of all events. */
void
chain_build(const ChainRules *rules, EventArray source, RowArray stored, Chain *chain)
{
	const ColumnMap *map = rules->map;
	Walk walk = {.rules = rules,
				 .map = map,
				 .can_fold = map->tracks || map->has_partial || can_delete(map->def),
				 .chain = chain,
				 .position = INSTANT_MIN,
				 .source = source};
	StoredEvent *next = palloc_rows((size_t) stored.count * 2, sizeof(StoredEvent));
	StoredEvent *end;

	chain_refuse_unusable(map, stored);
	stored = without_empty_rows(stored);
	*chain = (Chain){.map = map,
					 .versions = palloc_rows(source.count + stored.count, sizeof(Version)),
					 .stored = stored};
	end = next + list_stored_events(stored, next);

	for (Event *event = source.events; event < source.events + source.count; event++)
	{
		int nstored = 0;

		CHECK_FOR_INTERRUPTS();
		Assert(event->bucket.start <= event->at && event->at < event->bucket.end);
		Assert(event == source.events || event[-1].bucket.end <= event->bucket.start);
		event->deletes_anew = event->follows_deletion = false;
		event->fate = event->only_carries ? EVENT_APPLIED : EVENT_PASSED;
		while (next < end && next->at < event->bucket.start)
			walk_stored_event(&walk, next++);
		while (next + nstored < end && next[nstored].at < event->bucket.end)
			nstored++;
		if (event->only_carries || !event_applies(&walk, event, next, nstored))
			continue;

		skip_to(&walk, event->bucket.start);
		event->fate = nstored > 0 && stored_event_wins(&walk, &next[nstored - 1], event)
						  ? EVENT_BEATEN
						  : EVENT_APPLIED;
		if (event->fate == EVENT_BEATEN)
			keep_stored_event(&walk, &next[nstored - 1]);
		else
			apply_source_event(&walk, event, next, nstored);
		if (nstored > 0)
			pass_stored_event(&walk, &next[nstored - 1]);
		next += nstored;
		walk.position = event->bucket.end;
	}

	while (next < end)
		walk_stored_event(&walk, next++);
	skip_to(&walk, INSTANT_MAX);
}
