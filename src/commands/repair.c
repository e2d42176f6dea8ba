/*
 * repair.c
 *	  scd2.repair.
 */
#include "postgres.h"

#include "base/memory.h"
#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "commands/repair.h"
#include "commands/target.h"
#include "ddl/target_table.h"
#include "engine/inspect.h"
#include "miscadmin.h"
#include "read/chain_index.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

static bool
column_is_serial(Oid target, const char *name)
{
	Datum sequence;

	return query_value(psprintf("SELECT pg_catalog.pg_get_serial_sequence(%s, %s)",
								quote_literal_cstr(relation_sql(target)), quote_literal_cstr(name)),
					   &sequence);
}

/* The columns in which exact duplicates agree. A surrogate id tells any two rows apart. */
static List *
compared_columns(const Definition *def, Oid target)
{
	List *names = column_map_other_columns(column_map_for_target(def, target, NIL));
	ListCell *cell;

	foreach(cell, names)
	{
		if (column_is_serial(target, lfirst(cell)))
			names = foreach_delete_current(names, cell);
	}
	return names;
}

static void
require_exact_duplicates(const ColumnMap *map, Row *a, Row *b, Instant next)
{
	const char *column = NULL;

	row_unpack(map, a);
	row_unpack(map, b);
	for (int i = map->ncolumns - 1; i >= map->nkeys; i--)
	{
		if (map->columns[i].kind != COLUMN_META && !row_same_bytes(map, a, b, i))
			column = map->columns[i].name;
	}
	if (column == NULL && a->packed->kind != b->packed->kind)
		column = map->def->meta[META_IS_DELETED];
	if (column == NULL && Min(a->packed->until, next) != Min(b->packed->until, next))
		column = map->def->meta[META_VALID_TO];

	if (column != NULL)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("cannot choose between two versions of key %s that begin at %s",
					   row_key_text(map, a), instant_text(map->calendar->type, a->packed->at)),
				errdetail("They differ in column \"%s\".", column),
				errhint("Delete the wrong one, and call scd2.repair again."));
}

/*
 * The versions that a key's rows stand for. It goes from the newest back, to know each next start.
 */
static Chain
mended_chain(const ColumnMap *map, RowArray stored)
{
	Version *end = (Version *) palloc_rows(stored.count, sizeof(Version)) + stored.count;
	Version *first = end;
	Instant next = INSTANT_MAX;

	for (int i = stored.count - 1; i >= 0; i--)
	{
		Row *row = &stored.rows[i];
		const PackedRow *packed = row->packed;

		CHECK_FOR_INTERRUPTS();
		refuse_unreadable_row(map, row);
		if (packed_is_empty(packed))
			continue;
		if (first < end && first->from == packed->at)
		{
			require_exact_duplicates(map, first->row, row, next);
			continue;
		}
		next = first < end ? first->from : INSTANT_MAX;
		*--first = (Version){.from = packed->at,
							 .until = Min(packed->until, next),
							 .row = row,
							 .kept = row,
							 .stored = row,
							 .is_marker = packed->kind == ROW_MARKER,
							 .start = packed->at};
	}
	return (Chain){map, first, (int) (end - first), stored, .is_whole = true};
}

static void
repair_key(void *arg, RowArray stored)
{
	Writer *writer = arg;
	Chain chain = mended_chain(writer->map, stored);

	if (writer->map->number_column >= 0)
		chain_number(writer->map, &chain);
	if (chain_compare(writer->map, &chain))
		writer_put_chain(writer, &chain);
}

/* Mends what needs no guess, and warns of the rest. */
void
repair_target(Oid relid)
{
	Target target = target_open(relid, true);
	const CatalogEntry *entry = target.entry;
	Caller caller = become_target_owner(target);
	ColumnMap *map;
	Writer *writer;
	WriteCounts counts;
	Typed run;
	ProblemSummary left = {.context = CurrentMemoryContext};

	target.backend->require_local(entry->target, "scd2.repair");
	run = routine_call("open_run", typed_relation(relid), typed_text("repair"));
	query_push_snapshot();
	left.map = map = column_map_for_target(entry->def, entry->target,
										   compared_columns(entry->def, entry->target));
	writer = writer_begin(map, NULL, false);
	inspect_keys(map, repair_key, writer);
	counts = writer_finish(writer);
	if (!target_has_index(map))
		target_create_index(map);
	(void) routine_call("close_run", run, typed_number(counts.inserted),
						typed_number(counts.updated), typed_number(counts.deleted));

	ereport(NOTICE, errmsg("%s repaired: %lld updated, %lld deleted", get_rel_name(entry->target),
						   (long long) counts.updated, (long long) counts.deleted));
	inspect_target(column_map_for_target(entry->def, entry->target, NIL), summarize_problem, &left);
	if (left.count > 0)
		ereport(WARNING,
				errmsg_plural("%lld problem is left, since mending it would be a guess",
							  "%lld problems are left, since mending them would be a guess",
							  left.count, (long long) left.count),
				errdetail("%s", left.first), errhint("scd2.verify lists them."));
	PopActiveSnapshot();
	restore_caller(caller);
}
