/*
 * compute.c
 *	  All the steps from one key's events to its compared chain.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/carry.h"

/* Counts on from the first of the stored rows, which is the key's oldest or is not changed. */
void
chain_number(const ColumnMap *map, Chain *chain)
{
	int64 number = chain->stored.count > 0 ? stored_number(map, chain->stored.rows, 1) : 1;

	for (Version *version = chain->versions; version < chain->versions + chain->count; version++)
	{
		version->number = number++;
		chain->needs_whole |=
			!chain->is_whole && version->stored != NULL && is_renumbered(map, version);
	}
}

/*
 * Builds a key's chain, and returns whether it needs any write. The result is final only if the
 * chain needs neither more source rows nor more stored ones.
 */
bool
chain_compute(const ChainRules *rules, EventArray events, StoredRows stored, Chain *chain)
{
	const ColumnMap *map = rules->map;
	Carrier carrier = {rules, map, events, chain, rules->merged_until};

	chain_build(rules, events, stored.rows, chain);
	if (chain->needs_more)
		return true;
	chain->is_whole = stored.is_whole;
	chain->needs_whole = !stored.is_whole && rows_have_wrong_flag(stored.rows);
	if (chain->stored.count > 0)
		chain_keep_rows(map, chain);

	/* A prune must look as far the first time as it will when it is repeated. */
	if (rules->pruned->count > 0)
		carrier.limit = Max(carrier.limit, ranges_hull(rules->merged).end);
	if (map->signs_markers)
		sign_markers(&carrier);
	if (map->updates)
		carry_updates(&carrier);
	if (map->overwrites)
		carry_overwrites(&carrier);
	if (map->updates || map->overwrites)
		carry_note_doubts(&carrier);
	if (map->number_column >= 0)
		chain_number(map, chain);
	if (map->first_start != NULL)
		first_start_move(rules, chain);
	return chain_compare(map, chain);
}

static void
refuse_close_events(const ColumnMap *map, Row *row, Instant first, Instant second)
{
	Oid type = map->calendar->type;

	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("key %s has events at %s and at %s, which are closer than valid_to_offset (%s)",
			   row_key_text(map, row), instant_text(type, first), instant_text(type, second),
			   map->def->option[OPTION_VALID_TO_OFFSET]),
		errdetail("A version between them would end before it begins."),
		errhint(
			"Choose a coarser grain with an updated_at that is cut to it, or a smaller valid_to_offset."));
}

/* Refuses a compared chain in which a new event is too close to another for valid_to_offset. */
void
chain_require_room(const ColumnMap *map, const Chain *chain)
{
	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		const Version *before = version > chain->versions ? version - 1 : NULL;

		if (version->change != CHANGE_NONE &&
			version->until < instant_add(version->from, map->form.offset))
			refuse_close_events(map, version->row, version->from, version->until);
		if (before != NULL && (version->change != CHANGE_NONE || before->change != CHANGE_NONE) &&
			before->until < version->from &&
			version->from < instant_add(before->until, map->form.offset))
			refuse_close_events(map, version->row, before->until, version->from);
	}
}
