/*
 * target_scan.c
 *	  Reads the target's rows in a window of time, into a grouper.
 */
#include "postgres.h"

#include "access/table.h"
#include "base/progress.h"
#include "base/query.h"
#include "base/ranges.h"
#include "read/page_scan.h"
#include "read/plain_scan.h"
#include "read/selection.h"
#include "read/target_rows.h"
#include "read/target_scan.h"
#include "utils/snapmgr.h"

typedef struct TargetReader
{
	const ColumnMap *map;
	const Sieve *sieve; /* or NULL */
	Grouper *grouper;
	Instant end;
	bool saw_later;
	int64 count;
} TargetReader;

static void
read_target_row(void *arg, TupleTableSlot *slot)
{
	TargetReader *reader = arg;
	const Datum *more = slot->tts_values + reader->map->ncolumns;
	const bool *more_nulls = slot->tts_isnull + reader->map->ncolumns;
	PackedRow header = stored_header(reader->map, more, more_nulls);

	progress_count(++reader->count);
	if (header.at >= reader->end && reader->end != INSTANT_MAX)
	{
		reader->saw_later = true;
		return;
	}
	stored_header_read_flags(reader->map, more + 2, more_nulls + 2, &header);
	header.table = DatumGetObjectId(more[4]);
	header.tid = *(ItemPointer) DatumGetPointer(more[5]);
	if (reader->sieve == NULL || !sieve_has_dropped(reader->sieve, &header.tid))
		grouper_add(reader->grouper, slot->tts_values, slot->tts_isnull, &header);
}

/* Whether a plan reads the whole of one heap table, and computes none of the map's columns. */
static bool
is_plain_scan(const ColumnMap *map, const PlannedStmt *statement)
{
	const Plan *plan = statement->planTree;
	Relation table = table_open(map->target, AccessShareLock);
	bool has_pages = page_scan_can_read(table);

	table_close(table, NoLock);
	return has_pages && !computes_stored_values(map) && list_length(statement->rtable) == 1 &&
		   IsA(IsA(plan, Gather) ? plan->lefttree : plan, SeqScan);
}

/* Does without the executor what such a plan would. Returns whether any row begins later. */
static bool
scan_plain_target(const ColumnMap *map, TimeRange window, const Sieve *sieve, Grouper *grouper)
{
	Relation table = column_map_open_relation(map);
	Share *share = grouper_share(grouper);
	TableScanDesc scan = share != NULL && !share->reads_all
							 ? share->scan_target(share, table)
							 : table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	PageScan *pages = page_scan_begin(scan);
	Datum *values = palloc(map->ncolumns * sizeof(Datum));
	bool *nulls = palloc(map->ncolumns * sizeof(bool));
	StoredMetas metas;
	bool saw_later = false;
	int64 count = 0;

	want_stored_row(pages, map, values, nulls, &metas);
	while (page_scan_next(pages))
	{
		TimeRange period;
		PackedRow header;

		progress_count(++count);
		if (sieve != NULL && sieve_has_dropped(sieve, &pages->tuple.t_self))
			continue;
		page_scan_read(pages);
		period = stored_form_read_period(&map->form, metas.values, metas.nulls);
		if (period.end < window.start && !metas.nulls[0])
			continue;
		if (period.start >= window.end && window.end != INSTANT_MAX)
		{
			saw_later = true;
			continue;
		}
		header = stored_header(map, metas.values, metas.nulls);
		stored_header_read_flags(map, metas.values + 2, metas.nulls + 2, &header);
		header.table = map->target;
		header.tid = pages->tuple.t_self;
		grouper_add(grouper, values, nulls, &header);
	}
	table_endscan(scan);
	table_close(table, NoLock);
	return saw_later;
}

/* What read_target_row() expects after the map's columns. */
static List *
header_columns(const StoredForm *form)
{
	List *items = NIL;

	for (const MetaColumn *meta = stored_metas; meta < stored_metas + NSTORED_METAS; meta++)
		items = lappend(items, form->def->meta[*meta] ? stored_form_column_sql(form, *meta, NULL)
													  : "NULL");
	return lappend(lappend(items, "tableoid"), "ctid");
}

/*
 * Adds the stored rows that overlap or abut a window, but for those that a sieve has dropped, if
 * one is given. Returns whether any begin after the window.
 */
bool
scan_target(const ColumnMap *map, TimeRange window, const char *key_filter, const Sieve *sieve,
			Grouper *grouper)
{
	TargetReader reader = {map, sieve, grouper, window.end};
	Selection rows = plan_selection(
		map, true, header_columns(&map->form), psprintf("%s source", relation_sql(map->target)),
		psprintf("%s AND %s", stored_form_since_sql(&map->form, window.start, "source"),
				 key_filter ? key_filter : "true"));

	bool is_plain = key_filter == NULL && is_plain_scan(map, rows.plan);
	Share *share = grouper_share(grouper);

	/* The members of a share divide the scan if all of them make the same one. */
	if (share != NULL)
		share->reads_all = share_any(share, grouper, !is_plain);

	grouper_expect(grouper, rows.plan->planTree->plan_rows / (share ? share->members : 1));
	if (is_plain)
		reader.saw_later = scan_plain_target(map, window, sieve, grouper);
	else
		plain_scan_execute(rows.plan, rows.sql, read_target_row, &reader);
	return share ? share_any(share, grouper, reader.saw_later) : reader.saw_later;
}

/* For a grouper that needs no scan_target(), though other members of its share may make one. */
void
decline_target_scan(Grouper *grouper)
{
	Share *share = grouper_share(grouper);

	if (share == NULL)
		return;
	share_any(share, grouper, true);
	share_any(share, grouper, false);
}

/* Asks the planner whether a table has a row. */
bool
target_has_rows(Oid target)
{
	Datum ignored;

	return query_value(psprintf("SELECT true FROM %s LIMIT 1", relation_sql(target)), &ignored);
}
