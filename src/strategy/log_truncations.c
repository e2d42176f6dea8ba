/*
 * log_truncations.c
 *	  truncated_when: a row that ends every key which has no row at its instant.
 *
 * Each key that takes part gets the truncations of the time that is read as deletions of its own.
 * From there on they fold, void, compete and are found again after a late row like any other. Only
 * a truncation in the job's ranges makes all keys take part.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "strategy/log.h"

/* Finds the truncations for the first pass, and keeps them as its state. */
void
truncations_begin(Pass *pass)
{
	Truncations *truncations = truncations_read(pass->map, pass->rules.read);

	pass->state = truncations;
	pass->stored.of_all_keys |= truncations->count > 0;
}

/* A copy of a key's group that has the pass's truncations among its source rows. */
KeyGroup
with_truncations(const Pass *pass, const KeyGroup *group)
{
	const Truncations *truncations = pass->state;
	KeyGroup copy = *group;

	copy.source = (RowArray){0};
	for (int i = 0; i < group->source.count; i++)
		rows_append(&copy.source, group->source.rows[i].key, group->source.rows[i].packed);
	for (int i = 0; i < truncations->count; i++)
		rows_append(&copy.source, group->key, &truncations->rows[i]);
	rows_sort(&copy.source);
	return copy;
}

/* The number of stored rows that begin before an instant, of which "passed" are known to. */
static int
pass_stored_rows(RowArray stored, int passed, Instant at)
{
	while (passed < stored.count && stored.rows[passed].packed->at < at)
		passed++;
	return passed;
}

/* Whether a version that the run keeps begins at an instant. It stands in for its source row. */
static bool
has_version_at(const Pass *pass, RowArray stored, int passed, Instant at)
{
	for (int i = passed; i < stored.count && stored.rows[i].packed->at == at; i++)
	{
		if (stored.rows[i].packed->kind == ROW_VERSION && !packed_is_empty(stored.rows[i].packed))
			return ranges_find(pass->rules.pruned, at) == NULL;
	}
	return false;
}

/* A key whose row comes after the truncation was merged has never been deleted, so it inherits. */
static void
take_back_deletion(Pass *pass, RowArray stored, int passed, Instant at)
{
	if (!pass->map->has_partial || passed == 0 || stored.rows[passed - 1].packed->until != at ||
		ranges_find(pass->rules.merged, at) == NULL)
		return;
	pass->rules.pruned = ranges_union(pass->rules.pruned, ranges_of(at, at + 1));
	pass->rules.dumped = ranges_union(pass->rules.dumped, ranges_of(at, at + 1));
}

/* An EventMaker that drops the truncations which spare the key. The pass must be the key's own. */
EventArray
spare_present_key(Pass *pass, EventArray winners, RowArray stored)
{
	const Truncations *truncations = pass->state;
	RowArray kept = {0};
	const RowArray *last;
	const Row *end;
	int passed = 0;

	if (winners.count == 0)
		return winners;
	last = &winners.events[winners.count - 1].rows;
	end = last->rows + last->count;

	for (const Row *first = winners.events[0].rows.rows, *next; first < end; first = next)
	{
		Instant at = first->packed->at;
		bool has_row = false;
		bool has_version;

		for (next = first; next < end && next->packed->at == at; next++)
			has_row |= !is_truncation(truncations, next);
		passed = pass_stored_rows(stored, passed, at);
		has_version = has_version_at(pass, stored, passed, at);
		if (has_row && !has_version && ranges_find(truncations->instants, at) != NULL)
			take_back_deletion(pass, stored, passed, at);

		for (const Row *row = first; row < next; row++)
		{
			if (!is_truncation(truncations, row) || !(has_row || has_version))
				rows_append(&kept, row->key, row->packed);
		}
	}
	return winners_pick(pass->map, pass->buckets, &kept);
}
