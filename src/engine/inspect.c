/*
 * inspect.c
 *	  Going through all of a target's chains, and finding what is wrong with them.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "engine/inspect.h"
#include "read/target_scan.h"
#include "utils/memutils.h"

typedef struct Inspection
{
	const ColumnMap *map;
	ProblemCallback callback;
	void *arg;
	MemoryContext row_context;
} Inspection;

/* Hands all the stored rows of each key to the callback, in time order. */
void
inspect_keys(const ColumnMap *map, KeyCallback callback, void *arg)
{
	Grouper *grouper = grouper_create(map, map->calendar);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous;
	KeyGroup group;

	scan_target(map, (TimeRange){INSTANT_MIN, INSTANT_MAX}, NULL, NULL, grouper);
	grouper_finish(grouper, false);

	previous = MemoryContextSwitchTo(context);
	for (; grouper_next(grouper, &group); MemoryContextReset(context))
		callback(arg, group.stored);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	grouper_destroy(grouper);
}

static void
report_id(void *arg, TupleTableSlot *slot)
{
	const Inspection *inspection = arg;
	const ColumnMap *map = inspection->map;
	MemoryContext previous = MemoryContextSwitchTo(inspection->row_context);
	int nkeys = map->nkeys;
	Problem problem = {"duplicate_scd_id", slot->tts_values, slot->tts_isnull,
					   !slot->tts_isnull[nkeys]};

	if (problem.has_time)
		problem.at = instant_from_datum(map->calendar->type, slot->tts_values[nkeys]);
	problem.detail =
		psprintf("Another row has the id %s too.",
				 value_text(map->form.meta[META_SCD_ID].type, slot->tts_values[nkeys + 1]));
	inspection->callback(inspection->arg, &problem);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(inspection->row_context);
}

/* Reports each row whose scd_id another has too. */
void
inspect_ids(const ColumnMap *map, ProblemCallback callback, void *arg)
{
	Inspection inspection = {map, callback, arg};
	const char *target = relation_sql(map->target);
	const char *id;

	if (map->form.meta[META_SCD_ID].attnum == InvalidAttrNumber)
		return;
	id = stored_form_column_sql(&map->form, META_SCD_ID, NULL);
	inspection.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_SMALL_SIZES);
	query_each(
		psprintf(
			"SELECT %s, %s, %s FROM %s WHERE %s IN"
			" (SELECT %s FROM %s GROUP BY 1 HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1)",
			name_list_text(column_map_key_names(map)),
			stored_form_column_sql(&map->form, META_VALID_FROM, NULL), id, target, id, id, target),
		report_id, &inspection);
	MemoryContextDelete(inspection.row_context);
}

static void
inspect_key(void *arg, RowArray stored)
{
	const Inspection *inspection = arg;

	inspect_chain(inspection->map, stored, inspection->callback, inspection->arg);
}

/* Reports the problems within each key's chain. */
void
inspect_chains(const ColumnMap *map, ProblemCallback callback, void *arg)
{
	Inspection inspection = {map, callback, arg};

	inspect_keys(map, inspect_key, &inspection);
}

/* Reports all the problems of a target. */
void
inspect_target(const ColumnMap *map, ProblemCallback callback, void *arg)
{
	inspect_chains(map, callback, arg);
	inspect_ids(map, callback, arg);
}
