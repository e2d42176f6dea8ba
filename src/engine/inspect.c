/*
 * inspect.c
 *	  Going through all of a target's chains, and finding what is wrong with them.
 */
#include "postgres.h"

#include "definition/names.h"
#include "engine/inspect.h"
#include "engine/scan.h"
#include "miscadmin.h"
#include "util/query.h"
#include "utils/memutils.h"

typedef struct Inspection
{
	const Layout *layout;
	ProblemCallback callback;
	void *arg;
	MemoryContext row_context;
} Inspection;

void
inspect_keys(const Layout *layout, KeyCallback callback, void *arg)
{
	Grouper *grouper = grouper_create(layout, layout->calendar);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous;
	KeyGroup group;

	scan_target(layout, (TimeRange){INSTANT_MIN, INSTANT_MAX}, NULL, grouper);
	grouper_finish(grouper, false);

	previous = MemoryContextSwitchTo(context);
	for (; grouper_next(grouper, &group); MemoryContextReset(context))
		callback(arg, group.stored);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	grouper_destroy(grouper);
}

static void
report(const Inspection *inspection, const char *kind, Row *row, const char *detail)
{
	Problem problem = {
		kind,		   row_unpack(inspection->layout, row)->values,
		row->nulls,	   row->item->until != INSTANT_MIN || row->item->at != INSTANT_MIN,
		row->item->at, detail};

	inspection->callback(inspection->arg, &problem);
}

/* "furthest" is the earlier row that reaches furthest. */
static void
compare_neighbours(const Inspection *inspection, Row *furthest, Row *row)
{
	Oid type = inspection->layout->calendar->type;
	Instant until = furthest->item->until;
	Instant at = row->item->at;

	if (until == INSTANT_MAX && row->item->until == INSTANT_MAX)
		report(
			inspection, "multiple_open", row,
			psprintf("The version from %s is open too.", instant_text(type, furthest->item->at)));
	else if (until > at && furthest->item->at != at)
		report(
			inspection, "overlap", furthest,
			psprintf("It lasts beyond %s, where another version begins.", instant_text(type, at)));
	else if (until < at && !can_delete(inspection->layout->def))
		report(inspection, "gap", furthest,
			   psprintf("No version is valid from %s to %s.", instant_text(type, until),
						instant_text(type, at)));
}

void
inspect_chain(const Layout *layout, RowArray stored, ProblemCallback callback, void *arg)
{
	Inspection inspection = {layout, callback, arg};
	Oid type = layout->calendar->type;
	Row *furthest = NULL;

	for (Row *row = stored.rows; row < stored.rows + stored.count; row++)
	{
		const PackedRow *item = row->item;

		CHECK_FOR_INTERRUPTS();
		if (row > stored.rows && row[-1].item->at == item->at)
			report(&inspection, "duplicate", row,
				   "Another version of the key begins at the same instant.");
		if (item_is_empty(item))
		{
			report(&inspection, "empty_interval", row,
				   item->until == INSTANT_MIN
					   ? "It has no start, or ends at -infinity."
					   : psprintf("It ends at %s.", instant_text(type, item->until)));
			continue;
		}
		if (furthest != NULL)
			compare_neighbours(&inspection, furthest, row);
		if (furthest == NULL || item->until >= furthest->item->until)
			furthest = row;
	}

	if (furthest != NULL && furthest->item->until != INSTANT_MAX && !can_delete(layout->def))
		report(
			&inspection, "gap", furthest,
			psprintf("No version is valid from %s on.", instant_text(type, furthest->item->until)));
}

static void
report_id(void *arg, TupleTableSlot *slot)
{
	const Inspection *inspection = arg;
	const Layout *layout = inspection->layout;
	MemoryContext previous = MemoryContextSwitchTo(inspection->row_context);
	int nkeys = layout->nkeys;
	Problem problem = {"duplicate_scd_id", slot->tts_values, slot->tts_isnull,
					   !slot->tts_isnull[nkeys]};

	if (problem.has_time)
		problem.at = instant_from_datum(layout->calendar->type, slot->tts_values[nkeys]);
	problem.detail =
		psprintf("Another row has the id %s too.",
				 value_text(layout->role[ROLE_SCD_ID].type, slot->tts_values[nkeys + 1]));
	inspection->callback(inspection->arg, &problem);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(inspection->row_context);
}

/* Reports each row whose scd_id another has too. */
void
inspect_ids(const Layout *layout, ProblemCallback callback, void *arg)
{
	Inspection inspection = {layout, callback, arg};
	const char *target = relation_sql(layout->target);
	const char *id;

	if (layout->role[ROLE_SCD_ID].attnum == InvalidAttrNumber)
		return;
	id = role_sql(layout, ROLE_SCD_ID);
	inspection.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_SMALL_SIZES);
	query_each(
		psprintf(
			"SELECT %s, %s, %s FROM %s WHERE %s IN"
			" (SELECT %s FROM %s GROUP BY 1 HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1)",
			name_list_text(layout_key_names(layout)), role_sql(layout, ROLE_VALID_FROM), id, target,
			id, id, target),
		report_id, &inspection);
	MemoryContextDelete(inspection.row_context);
}

static void
inspect_key(void *arg, RowArray stored)
{
	const Inspection *inspection = arg;

	inspect_chain(inspection->layout, stored, inspection->callback, inspection->arg);
}

void
inspect_chains(const Layout *layout, ProblemCallback callback, void *arg)
{
	Inspection inspection = {layout, callback, arg};

	inspect_keys(layout, inspect_key, &inspection);
}

void
inspect_target(const Layout *layout, ProblemCallback callback, void *arg)
{
	inspect_chains(layout, callback, arg);
	inspect_ids(layout, callback, arg);
}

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
				 key_text(summary->layout, problem->key, problem->key_nulls),
				 problem->has_time ? instant_text(summary->layout->calendar->type, problem->at)
								   : "null",
				 problem->detail));
}
