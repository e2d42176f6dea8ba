/*
 * periods.c
 *	  The strategy for rows that carry their own end: contracts, price lists, another history.
 *
 * A key's rows may overlap. A sweep over them finds which one is in force at each instant, and each
 * change of that is an event. From the key's earliest start on, those replace all that is stored.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "chain/problems.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "strategy/period_ends.h"
#include "strategy/strategy.h"

typedef struct Period
{
	Row *row;
	Instant start;
	Instant end;
} Period;

typedef struct Sweep
{
	const ColumnMap *map;
	Period *next; /* that has not begun */
	Period *end;
	binaryheap *begun; /* the winner on top; those that have ended leave when they get there */
} Sweep;

static void
refuse_reversed(const ColumnMap *map, const Period *period)
{
	Oid type = map->calendar->type;

	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("a source row of key %s begins at %s and ends before that, at %s",
				   row_key_text(map, period->row), instant_text(type, period->start),
				   instant_text(type, period->end)),
			errhint("Correct the row, or leave it out with a view or a source_query."));
}

/* Lists the periods that are not empty, by their start and then by rank. Returns their number. */
static int
list_periods(const Pass *pass, RowArray rows, Period *periods)
{
	const ColumnMap *map = pass->map;
	int count = 0;

	for (int first = 0, next; first < rows.count; first = next)
	{
		for (next = first + 1;
			 next < rows.count && rows.rows[next].packed->at == rows.rows[first].packed->at; next++)
			;
		if (next - first > 1)
			rows_rank(map, &rows.rows[first], next - first);
	}

	for (Row *row = rows.rows; row < rows.rows + rows.count; row++)
	{
		Period period = {row_unpack(map, row), row->packed->at, INSTANT_MAX};

		CHECK_FOR_INTERRUPTS();
		if (!row->nulls[map->until_column])
			period.end = instant_from_datum(map->calendar->type, row->values[map->until_column]);
		if (period.end >= map->form.open_from)
			period.end = INSTANT_MAX;
		if (period.end < period.start && pass->job->purpose != PURPOSE_COUNT)
			refuse_reversed(map, &period);
		if (period.start < period.end)
			periods[count++] = period;
	}
	return count;
}

/* The last by order_by wins, and then the later in the list. */
static int
compare_periods(Datum a, Datum b, void *map)
{
	const Period *x = (const Period *) DatumGetPointer(a);
	const Period *y = (const Period *) DatumGetPointer(b);
	int order = compare_by_order_by(map, x->row, y->row);

	return order != 0 ? order : (x > y) - (x < y);
}

/* The period in force at an instant, or NULL. Successive calls must go forward in time. */
static const Period *
period_at(Sweep *sweep, Instant at)
{
	for (; sweep->next < sweep->end && sweep->next->start <= at; sweep->next++)
		binaryheap_add(sweep->begun, PointerGetDatum(sweep->next));
	for (; !binaryheap_empty(sweep->begun); binaryheap_remove_first(sweep->begun))
	{
		const Period *top = (const Period *) DatumGetPointer(binaryheap_first(sweep->begun));

		if (top->end > at)
			return top;
	}
	return NULL;
}

/* A row that began with a winner, is in force too, and is in no order with it. Or NULL. */
static Row *
find_rival(const ColumnMap *map, const Period *periods, const Period *winner, Instant at)
{
	for (const Period *other = winner;
		 other > periods && other[-1].start == winner->start && !map->def->pick_on_tie;)
	{
		other--;
		if (other->end > at && rows_tie(map, other->row, winner->row, COMPARE_TIE_BREAKERS))
			return other->row;
	}
	return NULL;
}

/* An event for the state at "from", and one for each later change of the period in force. */
static EventArray
sweep_periods(const ColumnMap *map, Period *periods, int count, Instant from)
{
	Sweep sweep = {
		map, periods, periods + count,
		binaryheap_allocate(Max(count, 1), compare_periods, unconstify(ColumnMap *, map))};
	EventArray events = {palloc_rows((size_t) count * 2 + 1, sizeof(Event)), 0};
	const Period *before = NULL;

	for (Instant at = from; at != INSTANT_MAX;)
	{
		const Period *winner = period_at(&sweep, at);

		CHECK_FOR_INTERRUPTS();
		if (winner != before || (at == from && at != INSTANT_MIN))
		{
			Event *event = &events.events[events.count++];

			*event =
				(Event){.at = at, .bucket = {at, at + 1}, .is_deletion = true, .is_complete = true};
			if (winner != NULL)
			{
				event->row = event->tied = winner->row;
				event->rival = find_rival(map, periods, winner, at);
				event->is_deletion = winner->row->packed->kind == ROW_DELETION;
			}
		}
		before = winner;
		at = Min(winner ? winner->end : INSTANT_MAX,
				 sweep.next < sweep.end ? sweep.next->start : INSTANT_MAX);
	}
	return events;
}

/*
 * Sets what the guards would call lost. Under a plain merge, that is a version after the key's last
 * period, and otherwise one before its first, as a trimmed source would leave.
 */
static void
find_loss(const Job *job, const Period *periods, int count, Chain *chain)
{
	Instant first = count > 0 ? periods[0].start : INSTANT_MAX;
	Instant last = INSTANT_MIN;

	for (int i = 0; i < count; i++)
		last = Max(last, periods[i].end);

	chain->lost = NULL;
	for (Row *row = chain->stored.rows;
		 row < chain->stored.rows + chain->stored.count && chain->lost == NULL; row++)
	{
		Instant at = row->packed->at;

		if (row->packed->kind == ROW_VERSION && at >= job->expired_before &&
			(job->mode == MODE_MERGE ? at >= last : at < first))
		{
			chain->lost = row;
			chain->lost_at = at;
		}
	}
}

/*
 * A contract that is cancelled on its first day becomes an empty period, which is skipped. If no
 * other period begins before it, its stored version would stay, which will hardly be meant.
 */
static void
refuse_voided(Pass *pass, KeyGroup *group, Instant first_start)
{
	const ColumnMap *map = pass->map;
	RowArray stored = {0};

	for (Row *row = group->source.rows;
		 row < group->source.rows + group->source.count && row->packed->at < first_start; row++)
	{
		Instant at = row->packed->at;

		CHECK_FOR_INTERRUPTS();
		if (row == group->source.rows)
			stored = stored_lookup(&pass->stored, group, pass->stored.window, LOOKUP_WHOLE).rows;
		for (; stored.count > 0 && stored.rows->packed->at < at; stored.count--)
			stored.rows++;
		if (stored.count == 0 || stored.rows->packed->at > at || at < pass->job->expired_before ||
			stored.rows->packed->kind != ROW_VERSION || packed_is_empty(stored.rows->packed))
			continue;
		(void) routine_call("refuse_emptied_period", typed_text(row_key_text(map, row)),
							typed_text(instant_text(map->calendar->type, at)));
	}
}

/* Whether the job is refused if it meets a stored version that only a prune would drop. */
static bool
needs_choice_of_prune(const Job *job)
{
	return job->prune_is_unset && job->mode == MODE_MERGE && !job->force &&
		   (job->purpose == PURPOSE_WRITE || job->purpose == PURPOSE_COUNT);
}

/* Notes the first stored version that has time before a key's first period, and not only expired.
 */
static void
note_unsourced(Pass *pass, KeyGroup *group, Instant first_start)
{
	Instant expired_before = pass->job->expired_before;
	PeriodTally *tally = &pass->outcome->periods;
	RowArray stored = stored_lookup(&pass->stored, group, pass->stored.window, LOOKUP_WHOLE).rows;

	for (Row *row = stored.rows;
		 row < stored.rows + stored.count && Max(row->packed->at, expired_before) < first_start;
		 row++)
	{
		MemoryContext previous;
		char *key;

		if (row->packed->kind != ROW_VERSION || packed_is_empty(row->packed) ||
			row->packed->until <= expired_before)
			continue;
		if (tally->unsourced_key != NULL && tally->unsourced_at < row->packed->at)
			return;
		key = row_key_text(pass->map, row);
		previous = MemoryContextSwitchTo(pass->context);
		period_tally_note_unsourced(tally, key, row->packed->at);
		MemoryContextSwitchTo(previous);
		return;
	}
}

/* A key that has left the source is found only among the stored ones. */
static void
begin(Pass *pass)
{
	pass->stored.of_all_keys |= needs_choice_of_prune(pass->job);
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	const Job *job = pass->job;
	Period *periods = palloc_rows(group->source.count, sizeof(Period));
	int count = list_periods(pass, group->source, periods);
	ChainRules rules = pass->rules;
	Instant from = job->expired_before;
	StoredRows stored;

	period_ends_count(job, group->source, &pass->outcome->periods.ends);
	if (job->mode == MODE_MERGE)
	{
		Instant first_start = count > 0 ? periods[0].start : INSTANT_MAX;

		if (needs_choice_of_prune(job))
			note_unsourced(pass, group, first_start);
		else if (job->purpose == PURPOSE_WRITE && !job->force)
			refuse_voided(pass, group, first_start);
		if (count == 0)
			return false;
		from = Max(from, first_start);
	}
	stored = stored_lookup(&pass->stored, group, pass->stored.window, LOOKUP_WHOLE);
	if (job->purpose == PURPOSE_DIFFERENCES && chain_find_unusable(stored.rows) != NULL)
		return false;

	rules.pruned = ranges_of(from, INSTANT_MAX);
	chain_compute(&rules, sweep_periods(pass->map, periods, count, from), stored, chain);
	vet_chain(pass, chain);
	find_loss(job, periods, count, chain);
	note_loss(pass, chain);
	count_deletion(pass, chain);
	return true;
}

const Strategy periods_strategy = {.traits = {.name = "periods", .has_periods = true},
								   .runs = &whole_runs,
								   .begin = begin,
								   .read_source = read_source_plainly,
								   .build_chain = build_chain};
