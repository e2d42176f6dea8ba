/*
 * current.c
 *	  The strategies "timestamp" and "check", for a source that holds only the present.
 *
 * A key's row, or its absence, amounts to one event at most.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/problems.h"
#include "read/absence.h"
#include "strategy/strategy.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

typedef struct CurrentState
{
	Instant as_of; /* as valid_from would store it, and not in expired time */
	Absence *absence;
} CurrentState;

/* What a key's source row, or its absence, does to its history. */
typedef enum Effect
{
	EFFECT_NONE,
	EFFECT_CARRY, /* it changes only update_cols or overwrite_cols */
	EFFECT_EVENT
} Effect;

static Row *
live_version(RowArray stored)
{
	Row *last = stored.count > 0 ? &stored.rows[stored.count - 1] : NULL;

	return last && last->packed->kind == ROW_VERSION && last->packed->until == INSTANT_MAX ? last
																						   : NULL;
}

/* What a row's updated_at says, beside that of its key's live version. */
typedef enum Verdict
{
	VERDICT_SAME,
	VERDICT_CHANGED,
	VERDICT_UNSURE /* only the values can tell */
} Verdict;

/*
 * Compares in the type of updated_at, which may be finer than that of valid_from.
 *
 * A date cannot show a second change on one day. A time that has gone back is that of a restored
 * row if the source is the whole present, but may otherwise be a stale copy. dbt ignores both.
 */
static Verdict
judge_timestamp(const Job *job, Row *source, Row *stored)
{
	const ColumnMap *map = job->map;
	int column = map->updated_column;
	Oid type = getBaseType(map->columns[column].type.type);
	Instant now = instant_from_datum(type, row_unpack(map, source)->values[column]);
	Instant before;

	if (row_unpack(map, stored)->nulls[column])
	{
		now = source->packed->at;
		before = stored->packed->at;
	}
	else
	{
		before = instant_from_datum(type, stored->values[column]);
		if (now < before &&
			before > instant_convert(job->as_of, TIMESTAMPTZOID, type, map->def->zone))
			return VERDICT_CHANGED;
	}
	if (now > before)
		return VERDICT_CHANGED;
	if (map->def->dbt_layout)
		return VERDICT_SAME;
	if (now == before)
		return map->source->updated_at->type == DATEOID ? VERDICT_UNSURE : VERDICT_SAME;
	if (deletes_missing_keys(map->def))
		return VERDICT_UNSURE;

	/* In the hour that repeats, an earlier time may be the later one. A cast takes the second. */
	return type == TIMESTAMPOID && DatumGetTimestampTz(DirectFunctionCall1(
									   timestamp_timestamptz, TimestampGetDatum(now))) >
									   instant_convert(before, type, TIMESTAMPTZOID, map->def->zone)
			   ? VERDICT_UNSURE
			   : VERDICT_SAME;
}

static bool
changes_carried_values(const ColumnMap *map, Row *row, Row *live)
{
	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		if (map->columns[i].carry != CARRY_NONE && !same_value(map, row, live, i))
			return true;
	}
	return false;
}

static bool
absence_counts(const Pass *pass, const PackedKey *key)
{
	const RangeSet *limits = absence_limits(((const CurrentState *) pass->state)->absence, key);

	return limits == NULL || limits->count > 0;
}

/*
 * What does the key's source row, or its absence (winner is NULL), do? Most keys do not change, so
 * this looks only at the live version, and the caller fetches the older ones just for those that
 * do.
 */
static Effect
find_effect(const Pass *pass, const PackedKey *key, const Event *winner, Row *live)
{
	const ColumnMap *map = pass->map;
	Verdict verdict = VERDICT_UNSURE;

	if (winner == NULL)
		return live != NULL && deletes_missing_keys(map->def) && absence_counts(pass, key)
				   ? EFFECT_EVENT
				   : EFFECT_NONE;
	if (winner->is_deletion || live == NULL)
		return winner->is_deletion == (live != NULL) ? EFFECT_EVENT : EFFECT_NONE;
	if (!winner->row->is_derived && same_packed_data(winner->row->packed, live->packed))
		return EFFECT_NONE;
	if (map->def->strategy->compares_updated_at)
		verdict = judge_timestamp(pass->job, winner->row, live);
	if (verdict == VERDICT_SAME)
		return EFFECT_NONE;
	if ((verdict == VERDICT_CHANGED && !map->tracks) ||
		row_difference(map, winner->row, live, COMPARE_IDENTIFYING) >= 0)
		return EFFECT_EVENT;
	return changes_carried_values(map, winner->row, live) ? EFFECT_CARRY : EFFECT_NONE;
}

/* Whether timing an event takes more than the key's open row. */
static bool
needs_history(Instant as_of, RowArray open)
{
	return open.count == 0 || open.rows[open.count - 1].packed->at >= as_of;
}

/* Times a change after the key's last event, pruning those that leave it no room. */
static Instant
time_change(Instant as_of, Instant updated_at, RowArray stored, RangeSet *pruned)
{
	Instant next = INSTANT_MAX;

	for (int i = stored.count - 1; i >= 0; i--)
	{
		const PackedRow *packed = stored.rows[i].packed;
		Instant events[] = {packed->until, packed->at};

		if (packed_is_empty(packed))
			continue;
		for (int j = packed->until < next ? 0 : 1; j < 2; j++)
		{
			if (updated_at > events[j])
				return updated_at;
			if (as_of > events[j])
				return as_of;
			ranges_add(pruned, events[j], INSTANT_MAX);
		}
		next = packed->at;
	}
	return updated_at;
}

static EventArray
one_event(Instant at, Row *row, bool only_carries)
{
	Event *event = palloc(sizeof(Event));

	*event = (Event){.at = at,
					 .bucket = {at, at + 1},
					 .row = row,
					 .is_deletion = row == NULL,
					 .is_filled = true,
					 .only_carries = only_carries};
	return (EventArray){event, 1};
}

/* A deletion, with the row that says so if the source has one. */
static EventArray
one_deletion(Instant at, const Event *winner)
{
	EventArray events = one_event(at, NULL, false);

	events.events[0].row = winner ? winner->row : NULL;
	return events;
}

/*
 * The event of a key with EFFECT_EVENT. It must follow "history", or else prunes what is in its
 * way.
 */
static EventArray
time_event(const Pass *pass, const Event *winner, RowArray history, RangeSet *pruned)
{
	const ColumnMap *map = pass->map;
	Instant as_of = ((const CurrentState *) pass->state)->as_of;
	Row *row = winner != NULL && !winner->is_deletion ? winner->row : NULL;
	Row *live = live_version(history);
	Instant at = as_of;

	if (row != NULL)
		at = time_change(as_of, map->time_sql ? Max(winner->at, pass->job->expired_before) : as_of,
						 history, pruned);
	else if (live == NULL)
		return (EventArray){0};
	else if (as_of <= live->packed->at)
	{
		if (pass->job->purpose != PURPOSE_COUNT)
			ereport(WARNING,
					errmsg("the deletion of key %s waits for a later run", row_key_text(map, live)),
					errdetail("Its open version begins at %s, which is not before as_of (%s).",
							  instant_text(map->calendar->type, live->packed->at),
							  instant_text(map->calendar->type, as_of)));
		return (EventArray){0};
	}

	if (at >= map->form.open_from)
		refuse_beyond_current(map, row_key_text(map, row ? row : live), at);
	return row ? one_event(at, row, false) : one_deletion(at, winner);
}

/*
 * The event of a key under a full refresh, which starts afresh. Only a version that began in
 * expired time stays: it goes on if the source's row is still its own, and otherwise ends.
 */
static EventArray
refresh_event(const Pass *pass, const PackedKey *key, const Event *winner, RowArray stored)
{
	Instant expired_before = pass->job->expired_before;
	Row *old = stored.count > 0 && stored.rows[0].packed->at < expired_before &&
					   stored.rows[0].packed->kind == ROW_VERSION
				   ? stored.rows
				   : NULL;
	EventArray events = time_event(pass, winner, (RowArray){0}, ranges_empty());

	if (old == NULL)
		return events;
	if (events.count == 0)
		return one_deletion(expired_before, winner);
	if (events.events[0].at == expired_before &&
		find_effect(pass, key, winner, old) != EFFECT_EVENT)
		return one_event(old->packed->at, winner->row, true);
	return events;
}

static void
begin(Pass *pass)
{
	const ColumnMap *map = pass->map;
	CurrentState *state = pass->state = palloc(sizeof(CurrentState));

	state->as_of = Max(stored_form_round(&map->form, META_VALID_FROM,
										 calendar_from_utc(map->calendar, pass->job->as_of)),
					   pass->job->expired_before);
	pass->buckets = calendar_create(map->calendar->type, GRAIN_ALL, map->def->zone);
	state->absence = absence_read(map, pass->buckets, pass->job->ranges);
	pass->stored.of_the_present = pass->job->mode != MODE_FULL_REFRESH;
	if (!pass->stored.of_the_present)
		pass->rules.pruned = ranges_of(pass->job->expired_before, INSTANT_MAX);
}

/* The key's last row, with what it leaves unchanged taken from the live version. Or NULL. */
static Event *
find_winner(Pass *pass, KeyGroup *group, Row *live)
{
	EventArray winners = winners_pick(pass->map, pass->buckets, &group->source);
	Event *winner = winners.count > 0 ? winners.events : NULL;

	refuse_tie(pass, winner);
	if (winner != NULL && !winner->is_deletion && pass->map->has_partial)
		winner->row = partial_fill(pass->map, winner, live, NULL, NULL);
	return winner;
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	bool refreshes = pass->job->mode == MODE_FULL_REFRESH;
	Row *live = refreshes ? NULL : live_version(group->stored);
	const Event *winner = find_winner(pass, group, live);
	Effect effect = refreshes ? EFFECT_EVENT : find_effect(pass, group->key, winner, live);
	TimeRange window = {((const CurrentState *) pass->state)->as_of, INSTANT_MAX};
	EventArray events = {0};
	ChainRules rules;
	StoredRows stored;

	chain_refuse_unusable(pass->map, group->stored);
	if (effect == EFFECT_NONE && (winner == NULL || !rows_have_wrong_flag(group->stored)))
		return false;

	rules = pass->rules;
	stored = stored_lookup(&pass->stored, group, window,
						   refreshes									? LOOKUP_WHOLE
						   : needs_history(window.start, group->stored) ? LOOKUP_EXACT
																		: LOOKUP_QUICK);
	if (refreshes)
		events = refresh_event(pass, group->key, winner, stored.rows);
	else if (effect == EFFECT_CARRY)
		events = one_event(stored.rows.rows[stored.rows.count - 1].packed->at, winner->row, true);
	else if (effect == EFFECT_EVENT)
	{
		RangeSet *pruned = ranges_empty();

		events = time_event(pass, winner, stored.rows, pruned);
		rules.pruned = pruned;
	}

	chain_compute(&rules, events, stored, chain);
	if (chain->needs_whole)
		chain_compute(&rules, events, stored_lookup(&pass->stored, group, window, LOOKUP_WHOLE),
					  chain);
	Assert(!chain->needs_more);
	vet_chain(pass, chain);
	count_deletion(pass, chain);
	return true;
}

const Strategy timestamp_strategy = {.traits = {.name = "timestamp",
												.has_as_of = true,
												.lists_all_keys = true,
												.compares_updated_at = true},
									 .runs = &present_runs,
									 .begin = begin,
									 .read_source = read_source_plainly,
									 .build_chain = build_chain};

const Strategy check_strategy = {.traits = {.name = "check",
											.has_as_of = true,
											.lists_all_keys = true,
											.allows_no_updated_at = true},
								 .runs = &present_runs,
								 .begin = begin,
								 .read_source = read_source_plainly,
								 .build_chain = build_chain};
