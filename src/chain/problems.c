/*
 * problems.c
 *	  Finds what is wrong with one key's stored chain.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/chain.h"
#include "chain/problems.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

typedef struct Inspection
{
	const ColumnMap *map;
	ProblemCallback callback;
	void *arg;
} Inspection;

static void
report(const Inspection *inspection, const char *kind, Row *row, const char *detail)
{
	Problem problem = {kind,
					   row_unpack(inspection->map, row)->values,
					   row->nulls,
					   !(row->packed->flags & ROW_NO_START),
					   row->packed->at,
					   detail};

	inspection->callback(inspection->arg, &problem);
}

/* "furthest" is the earlier row that reaches furthest. */
static void
compare_neighbours(const Inspection *inspection, Row *furthest, Row *row)
{
	Oid type = inspection->map->calendar->type;
	Instant until = furthest->packed->until;
	Instant at = row->packed->at;

	if (until == INSTANT_MAX && row->packed->until == INSTANT_MAX)
		report(
			inspection, "multiple_open", row,
			psprintf("The version from %s is open too.", instant_text(type, furthest->packed->at)));
	else if (until > at && furthest->packed->at != at)
		report(
			inspection, "overlap", furthest,
			psprintf("It lasts beyond %s, where another version begins.", instant_text(type, at)));
	else if (until < at && !can_delete(inspection->map->def))
		report(inspection, "gap", furthest,
			   psprintf("No version is valid from %s to %s.", instant_text(type, until),
						instant_text(type, at)));
}

static void
inspect_flags(const Inspection *inspection, Row *row)
{
	char *const *names = inspection->map->def->meta;

	if (row->packed->flags & ROW_WRONG_CURRENT)
		report(inspection, "wrong_value", row,
			   psprintf("Column \"%s\" does not say that it is %s.", names[META_IS_CURRENT],
						row->packed->until == INSTANT_MAX ? "open" : "closed"));
	if (row->packed->flags & ROW_UNREADABLE)
		report(inspection, "wrong_value", row,
			   psprintf("Column \"%s\" is neither true nor false.", names[META_IS_DELETED]));
}

/* Reports each problem among all of a key's stored rows, which are in time order. */
void
inspect_chain(const ColumnMap *map, RowArray stored, ProblemCallback callback, void *arg)
{
	Inspection inspection = {map, callback, arg};
	Oid type = map->calendar->type;
	Row *furthest = NULL;
	int64 number = 0;

	for (Row *row = stored.rows; row < stored.rows + stored.count; row++)
	{
		const PackedRow *packed = row->packed;

		CHECK_FOR_INTERRUPTS();
		if (row > stored.rows && row[-1].packed->at == packed->at)
			report(&inspection, "duplicate", row,
				   "Another version of the key begins at the same instant.");
		if (packed_is_empty(packed))
		{
			report(&inspection, "empty_interval", row,
				   packed->until == INSTANT_MIN
					   ? "It has no start, or ends at -infinity."
					   : psprintf("It ends at %s.", instant_text(type, packed->until)));
			continue;
		}
		inspect_flags(&inspection, row);
		if (map->number_column >= 0)
		{
			number = furthest ? number + 1 : stored_number(map, row, 1);
			if (stored_number(map, row, number - 1) != number)
				report(&inspection, "wrong_value", row,
					   psprintf("Column \"%s\" should be %lld.",
								map->def->meta[META_VERSION_NUMBER], (long long) number));
		}
		if (furthest != NULL)
			compare_neighbours(&inspection, furthest, row);
		if (furthest == NULL || packed->until >= furthest->packed->until)
			furthest = row;
	}

	if (furthest != NULL && furthest->packed->until != INSTANT_MAX && !can_delete(map->def))
		report(&inspection, "gap", furthest,
			   psprintf("No version is valid from %s on.",
						instant_text(type, furthest->packed->until)));
}

/* A ProblemCallback whose argument is a ProblemSummary. */
void
summarize_problem(void *arg, const Problem *problem)
{
	ProblemSummary *summary = arg;

	summary->has_duplicates |= strcmp(problem->kind, "duplicate") == 0;
	if (summary->count++ > 0)
		return;
	summary->first = MemoryContextStrdup(
		summary->context,
		psprintf("One is \"%s\" for key %s at %s: %s", problem->kind,
				 key_text(summary->map, problem->key, problem->key_nulls),
				 problem->has_time ? instant_text(summary->map->calendar->type, problem->at)
								   : "null",
				 problem->detail));
}

/* The first of a key's sorted rows that no run can place or read, or NULL. */
Row *
chain_find_unusable(RowArray stored)
{
	for (Row *row = stored.rows; row < stored.rows + stored.count; row++)
	{
		if ((row->packed->flags & (ROW_NO_START | ROW_UNREADABLE)) != 0 ||
			(row > stored.rows && row[-1].packed->at == row->packed->at))
			return row;
	}
	return NULL;
}

/* Raises an error for a row whose start or whose is_deleted is unknown. */
static void
refuse_unreadable_row(const ColumnMap *map, Row *row)
{
	if (row->packed->flags & ROW_NO_START)
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("cannot place a version of key %s, whose %s is null", row_key_text(map, row),
				   map->def->meta[META_VALID_FROM]),
			errhint("Give it a start or delete it, and call again. scd2.verify lists such rows."));
	if (row->packed->flags & ROW_UNREADABLE)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("cannot tell whether the row of key %s that begins at %s is a deletion",
					   row_key_text(map, row), instant_text(map->calendar->type, row->packed->at)),
				errdetail("Its \"%s\" is neither true nor false.", map->def->meta[META_IS_DELETED]),
				errhint("Correct the value, or say what the column holds with flag_values."));
}

/* Raises an error if chain_find_unusable() finds a row. */
void
chain_refuse_unusable(const ColumnMap *map, RowArray stored)
{
	Row *row = chain_find_unusable(stored);

	if (row == NULL)
		return;
	refuse_unreadable_row(map, row);
	ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("target \"%s\" has two versions of key %s that begin at %s",
				   get_rel_name(map->target), row_key_text(map, row),
				   instant_text(map->calendar->type, row->packed->at)),
			errhint("scd2.verify lists such problems, and scd2.repair mends the plain ones."));
}
