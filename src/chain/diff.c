/*
 * diff.c
 *	  The difference between a key's new chain and its stored rows.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/chain.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A stored row's version_number, or "otherwise" if that is NULL. */
int64
stored_number(const ColumnMap *map, Row *row, int64 otherwise)
{
	if (row_unpack(map, row)->nulls[map->number_column])
		return otherwise;
	return stored_form_read_integer(&map->form, META_VERSION_NUMBER,
									row->values[map->number_column]);
}

/* Whether a version that has a stored row needs another number than that holds. */
bool
is_renumbered(const ColumnMap *map, const Version *version)
{
	return map->number_column >= 0 &&
		   stored_number(map, version->stored, version->number - 1) != version->number;
}

static bool
same_stored_values(const ColumnMap *map, const Version *version)
{
	Row *stored = version->stored;

	if (version->row == stored || (!map->has_departed && same_packed_row(version->row, stored)))
		return true;

	row_unpack(map, version->row);
	row_unpack(map, stored);
	for (int i = 0; i < map->ncolumns; i++)
	{
		ColumnKind kind = map->columns[i].kind;
		Row *row = kind == COLUMN_DEPARTED && version->kept ? version->kept : version->row;

		if ((kind == COLUMN_SOURCE || kind == COLUMN_DEPARTED) &&
			!row_same_bytes(map, row_unpack(map, row), stored, i))
			return false;
	}
	return true;
}

static inline ChangeKind
classify(const ColumnMap *map, const Version *version)
{
	const PackedRow *stored;

	if (version->stored == NULL)
		return CHANGE_INSERT;
	stored = version->stored->packed;
	if (version->from != stored->at || version->start != packed_start(stored) ||
		is_renumbered(map, version) || version->is_marker != (stored->kind == ROW_MARKER) ||
		!same_stored_values(map, version))
		return CHANGE_REPLACE;
	if (version->until != stored->until)
		return version->until < stored->until ? CHANGE_SHRINK : CHANGE_GROW;

	/* Writing the same end again sets the flag. Rows lose it before others gain it. */
	if (unlikely(stored->flags & ROW_WRONG_CURRENT))
		return version->until == INSTANT_MAX ? CHANGE_GROW : CHANGE_SHRINK;
	return CHANGE_NONE;
}

static bool
is_same_version(const ColumnMap *map, const Version *version, Row *stored)
{
	return stored->packed->at < version->until && version->from < stored->packed->until &&
		   version->is_marker == (stored->packed->kind == ROW_MARKER) &&
		   row_difference(map, version->row, stored, COMPARE_IDENTIFYING) < 0;
}

/*
 * Pairs new versions with stored rows that would be deleted, where the two overlap and say the
 * same. Facts may point to such a row. Both lists are in time order, and lie between the same two
 * pairs.
 */
static void
reuse_rows(const ColumnMap *map, Version *first, const Version *end, Row *row, const Row *rows_end)
{
	Version *version = first;

	while (version < end && row < rows_end)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_same_version(map, version, row))
			version++->stored = row++;
		else if (version->until <= row->packed->until)
			version++;
		else
			row++;
	}
}

/* Gives versions that have no stored row one that would otherwise be deleted, where they can. */
void
chain_keep_rows(const ColumnMap *map, Chain *chain)
{
	Version *first = chain->versions;
	Row *row = chain->stored.rows;

	for (Version *version = first; version < chain->versions + chain->count; version++)
	{
		if (version->stored == NULL)
			continue;
		reuse_rows(map, first, version, row, version->stored);
		first = version + 1;
		row = version->stored + 1;
	}
	reuse_rows(map, first, chain->versions + chain->count, row,
			   chain->stored.rows + chain->stored.count);
}

/* Whether a version differs from its stored row in a column that UPDATE cannot set. */
static bool
needs_new_row(const ColumnMap *map, const Version *version)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].is_fixed && map->columns[i].kind == COLUMN_SOURCE &&
			!row_same_bytes(map, row_unpack(map, version->row), row_unpack(map, version->stored),
							i))
			return true;
	}
	return false;
}

/* Sets each version's change, and returns whether the key needs any write. */
bool
chain_compare(const ColumnMap *map, Chain *chain)
{
	for (Version *version = chain->versions; version < chain->versions + chain->count; version++)
	{
		CHECK_FOR_INTERRUPTS();
		Assert(version->from < version->until);
		version->change = classify(map, version);
		version->moves_up = version->change == CHANGE_REPLACE && map->number_column >= 0 &&
							version->number > stored_number(map, version->stored, version->number);
		if (map->has_fixed && version->change == CHANGE_REPLACE && needs_new_row(map, version))
		{
			version->stored = NULL;
			version->change = CHANGE_INSERT;
		}
	}
	return chain_has_changes(chain);
}

/* Whether a compared chain needs any write. */
bool
chain_has_changes(const Chain *chain)
{
	for (int i = 0; i < chain->count; i++)
	{
		if (chain->versions[i].change != CHANGE_NONE)
			return true;
	}
	return chain->count != chain->stored.count;
}

/* What a callback allocates, detoasted values above all, must not add up over a long chain. */
static void
visit(const Chain *chain, ChangeCallback callback, void *arg, ChangeKind kind,
	  const Version *version, Row *stored)
{
	MemoryContext previous = MemoryContextSwitchTo(chain->map->version_scratch);

	callback(arg, kind, version, stored);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(chain->map->version_scratch);

	/* It may have unpacked these. */
	if (stored != NULL)
		stored->values = NULL;
	if (version != NULL && !version->row->is_derived)
		version->row->values = NULL;
	if (version != NULL && version->kept != NULL)
		version->kept->values = NULL;
}

/* Lists a compared chain's versions, changed or not. */
void
chain_versions(const Chain *chain, ChangeCallback callback, void *arg)
{
	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		CHECK_FOR_INTERRUPTS();
		visit(chain, callback, arg, version->change, version, version->stored);
	}
}

static inline int
replace_round(const Version *version)
{
	Instant start = packed_start(version->stored->packed);
	Instant until = version->stored->packed->until;

	if (version->start > start)
		return version->until < until ? 0 : 1;

	/* Numbers that grow do so from the newest back too, in case they are unique. */
	return version->moves_up && version->start == start && version->until <= until ? 1 : 2;
}

/*
 * A replaced version can grow at one end and shrink at the other. Each must give up its old time
 * before a neighbour takes it: so those that start later go first, from the newest back, and then
 * the others, from the oldest on. Those that shrink at both ends wait for nobody.
 */
static void
replace_in_order(const Chain *chain, ChangeCallback callback, void *arg)
{
	for (int round = 0; round < 3; round++)
	{
		for (int i = 0; i < chain->count; i++)
		{
			const Version *version = &chain->versions[round == 1 ? chain->count - 1 - i : i];

			CHECK_FOR_INTERRUPTS();
			if (version->change == CHANGE_REPLACE && version->stored != NULL &&
				round == replace_round(version))
				visit(chain, callback, arg, CHANGE_REPLACE, version, version->stored);
		}
	}
}

/* Lists a compared chain's writes. Those of one kind come in the order in which to make them. */
void
chain_changes(const Chain *chain, ChangeCallback callback, void *arg)
{
	Row *next = chain->stored.rows;
	bool any_replaced = false;

	for (const Version *version = chain->versions; version < chain->versions + chain->count;
		 version++)
	{
		CHECK_FOR_INTERRUPTS();
		for (; version->stored != NULL && next <= version->stored; next++)
		{
			if (next != version->stored)
				visit(chain, callback, arg, CHANGE_DELETE, NULL, next);
		}
		if (version->change == CHANGE_REPLACE)
			any_replaced = true;
		else if (version->change != CHANGE_NONE)
			visit(chain, callback, arg, version->change, version, version->stored);
	}
	for (int i = (int) (next - chain->stored.rows); i < chain->stored.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		visit(chain, callback, arg, CHANGE_DELETE, NULL, &chain->stored.rows[i]);
	}
	if (any_replaced)
		replace_in_order(chain, callback, arg);
}
