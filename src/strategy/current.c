/*
 * current.c
 *	  The strategies "timestamp" and "check", for a source that holds only the present.
 *
 * A key's row, or its absence, amounts to one event at most.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/problems.h"
#include "port/pg_bitutils.h"
#include "strategy/strategy.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

static Row *
live_version(RowArray stored)
{
	Row *last = stored.count > 0 ? &stored.rows[stored.count - 1] : NULL;

	return last && last->packed->kind == ROW_VERSION && last->packed->until == INSTANT_MAX ? last
																						   : NULL;
}

/* Compares in the type of updated_at, which may be finer than that of valid_from. */
static bool
timestamp_has_moved(const Job *job, Row *source, Row *stored)
{
	const ColumnMap *map = job->map;
	int column = map->updated_column;
	Oid type = getBaseType(map->columns[column].type.type);
	Instant now = instant_from_datum(type, row_unpack(map, source)->values[column]);
	Instant before;

	if (row_unpack(map, stored)->nulls[column])
		return source->packed->at > stored->packed->at;
	before = instant_from_datum(type, stored->values[column]);
	return now > before || (now < before && before > instant_convert(job->as_of, TIMESTAMPTZOID,
																	 type, map->def->zone));
}

/*
 * Does the key's source row, or its absence (winner is NULL), change the history? Most keys do not
 * change, so this looks only at the open version, and the caller fetches the older ones just for
 * those that do.
 */
static bool
has_event(const Job *job, const Event *winner, RowArray stored)
{
	const ColumnMap *map = job->map;
	Row *live = live_version(stored);

	if (winner == NULL)
		return live != NULL && deletes_missing_keys(map->def);
	if (winner->is_deletion || live == NULL)
		return winner->is_deletion == (live != NULL);
	if (same_packed_data(winner->row->packed, live->packed))
		return false;
	if (map->def->strategy->compares_updated_at && !timestamp_has_moved(job, winner->row, live))
		return false;
	return !map->tracks || row_difference(map, winner->row, live, COMPARE_TRACKED) >= 0;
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

/* For a key that has_event(). "as_of" is on the map's clock. */
static EventArray
make_events(const Job *job, Instant as_of, const Event *winner, RowArray stored, RangeSet *pruned)
{
	const ColumnMap *map = job->map;
	Event *event = palloc0(sizeof(Event));
	Row *live = live_version(stored);

	event->is_deletion = winner == NULL || winner->is_deletion;
	if (event->is_deletion && live == NULL)
		return (EventArray){event, 0};
	if (event->is_deletion && as_of <= live->packed->at)
	{
		if (job->purpose != PURPOSE_COUNT)
			ereport(WARNING,
					errmsg("the deletion of key %s waits for a later run", row_key_text(map, live)),
					errdetail("Its open version begins at %s, which is not before as_of (%s).",
							  instant_text(map->calendar->type, live->packed->at),
							  instant_text(map->calendar->type, as_of)));
		return (EventArray){event, 0};
	}

	event->at = as_of;
	if (!event->is_deletion)
	{
		event->row = winner->row;
		event->at = time_change(as_of, map->time_sql ? winner->at : as_of, stored, pruned);
	}
	if (event->at >= map->form.open_from)
		refuse_beyond_current(map, row_key_text(map, event->row ? event->row : live), event->at);
	event->bucket = (TimeRange){event->at, event->at + 1};
	return (EventArray){event, 1};
}

/* The pass's state is as_of, as valid_from would store it. */
static void
begin(Pass *pass)
{
	const ColumnMap *map = pass->map;
	Instant *as_of = pass->state = palloc(sizeof(Instant));

	*as_of = stored_form_round(&map->form, META_VALID_FROM,
							   calendar_from_utc(map->calendar, pass->job->as_of));
	pass->buckets = calendar_create(map->calendar->type, GRAIN_ALL, map->def->zone);
	pass->stored.of_the_present = pass->job->mode != MODE_FULL_REFRESH;
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	const Job *job = pass->job;
	Instant as_of = *(Instant *) pass->state;
	EventArray winners = winners_pick(pass->map, pass->buckets, &group->source);
	const Event *winner = winners.count > 0 ? winners.events : NULL;
	TimeRange window = {as_of, INSTANT_MAX};
	RowArray stored = group->stored;
	RowArray history = {0}; /* what the event must follow; a full refresh prunes it all */
	ChainRules rules;
	RangeSet *pruned;
	bool changes;

	refuse_tie(pass, winner);
	chain_refuse_unusable(pass->map, stored);
	changes = job->mode == MODE_FULL_REFRESH || has_event(job, winner, stored);
	if (!changes && (winner == NULL || !rows_have_wrong_flag(stored)))
		return false;

	rules = pass->rules;
	pruned = ranges_empty();
	if (job->mode != MODE_FULL_REFRESH)
	{
		history = stored = needs_history(as_of, stored)
							   ? stored_lookup_exact(&pass->stored, group, window)
							   : stored_lookup_quick(&pass->stored, group, window);
		rules.pruned = pruned;
	}
	chain_build(&rules,
				changes ? make_events(job, as_of, winner, history, pruned) : (EventArray){0},
				stored, chain);
	chain_compare(pass->map, chain);
	count_deletion(pass, chain);
	return true;
}

const Strategy timestamp_strategy = {
	.traits = {.name = "timestamp",
			   .has_as_of = true,
			   .lists_all_keys = true,
			   .compares_updated_at = true,
			   .defaults = {[OPTION_GRAIN] = "none", [OPTION_HARD_DELETES] = "ignore"},
			   .refuses = {[OPTION_GRAIN] = true, [OPTION_BEGIN_AT] = true}},
	.begin = begin,
	.read_source = read_source_plainly,
	.build_chain = build_chain};

const Strategy check_strategy = {
	.traits =
		{.name = "check",
		 .has_as_of = true,
		 .lists_all_keys = true,
		 .allows_no_updated_at = true,
		 .defaults =
			 {[OPTION_GRAIN] = "none", [OPTION_CHECK_COLS] = "*", [OPTION_HARD_DELETES] = "ignore"},
		 .refuses = {[OPTION_GRAIN] = true, [OPTION_BEGIN_AT] = true}},
	.begin = begin,
	.read_source = read_source_plainly,
	.build_chain = build_chain};
