/*
 * undo.c
 *	  scd2.undo.
 *
 * A run's changes are taken back in the opposite order, so versions never overlap here either.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "commands/target.h"
#include "commands/undo.h"
#include "engine/inspect.h"
#include "port/pg_bitutils.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Undo
{
	const ColumnMap *map;
	int64 run_id;
	Writer *writer;
	TargetRows *stored;
	ChangeKind kind; /* of the changes that take the run's back */
	MemoryContext row_context;

	/* A row as the run left it, in the target's order of columns. */
	Datum *values;
	bool *nulls;
	bool *known; /* false for a column that was added since */
} Undo;

/* Sets the columns that an image has. */
static void
read_image(const Undo *undo, Jsonb *image, Datum *values, bool *nulls, bool *known)
{
	const ColumnMap *map = undo->map;
	ListCell *cell;

	foreach(cell, json_names(image))
	{
		int position = get_attnum(map->target, lfirst(cell)) - 1;
		char *text = json_get_text(image, lfirst(cell));
		Form_pg_attribute column;
		Oid input;
		Oid parameter;

		if (position < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("cannot undo run %lld, because target \"%s\" no longer has column \"%s\"",
					   (long long) undo->run_id, get_rel_name(map->target), (char *) lfirst(cell)),
				errhint("Give the column its old name, or add it again."));
		column = TupleDescAttr(map->desc, position);
		getTypeInputInfo(column->atttypid, &input, &parameter);
		values[position] =
			text ? OidInputFunctionCall(input, text, parameter, column->atttypmod) : 0;
		nulls[position] = text == NULL;
		if (known != NULL)
			known[position] = true;
	}
}

/*
 * Whether the row in the builder is as the run left it. Text decides, since that is what
 * was kept.
 */
static bool
is_unchanged(const Undo *undo)
{
	const RowBuilder *builder = undo->writer->builder;

	for (int i = 0; i < undo->map->desc->natts; i++)
	{
		Oid type = TupleDescAttr(undo->map->desc, i)->atttypid;

		if (!undo->known[i] || (undo->nulls[i] && builder->nulls[i]))
			continue;
		if (undo->nulls[i] || builder->nulls[i] ||
			strcmp(value_text(type, undo->values[i]), value_text(type, builder->values[i])) != 0)
			return false;
	}
	return true;
}

/* Finds the stored row that an image shows, and leaves it in the builder. */
static Row *
find_written_row(Undo *undo, Jsonb *image)
{
	const ColumnMap *map = undo->map;
	Datum key[INDEX_MAX_KEYS];
	bool key_nulls[INDEX_MAX_KEYS];
	int valid_from = map->form.meta[META_VALID_FROM].attnum - 1;
	Instant at = INSTANT_MIN;
	RowArray rows;

	memset(undo->nulls, true, map->desc->natts);
	memset(undo->known, false, map->desc->natts);
	read_image(undo, image, undo->values, undo->nulls, undo->known);
	for (int i = 0; i < map->nkeys; i++)
	{
		key[i] = undo->values[map->columns[i].attnum - 1];
		key_nulls[i] = undo->nulls[map->columns[i].attnum - 1];
	}
	if (!undo->nulls[valid_from])
		at = instant_from_datum(map->calendar->type, undo->values[valid_from]);

	rows = probe_key(undo->stored, packed_key_create(map, key, key_nulls, makeStringInfo()),
					 (TimeRange){at, instant_add(at, 1)});
	for (int i = 0; i < rows.count; i++)
	{
		if (rows.rows[i].packed->at != at)
			continue;
		build_from_stored(undo->writer->builder, &rows.rows[i]);
		if (is_unchanged(undo))
			return &rows.rows[i];
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot undo run %lld, because rows that it wrote have changed since",
				   (long long) undo->run_id),
			errdetail("One is the version of key %s that begins at %s.",
					  key_text(map, key, key_nulls), instant_text(map->calendar->type, at)),
			errhint("Take that change back first, or correct the range with scd2.merge."));
}

static void
undo_change(void *arg, TupleTableSlot *slot)
{
	Undo *undo = arg;
	RowBuilder *builder = undo->writer->builder;
	MemoryContext previous = MemoryContextSwitchTo(undo->row_context);
	Row *stored = NULL;

	if (slot->tts_isnull[0] != (undo->kind == CHANGE_DELETE) ||
		slot->tts_isnull[1] != (undo->kind == CHANGE_INSERT))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the journal of run %lld lacks a row image", (long long) undo->run_id),
				errhint("It was changed from outside. Correct the range with scd2.merge."));

	if (undo->kind == CHANGE_INSERT)
		build_from_stored(builder, NULL);
	else
		stored = find_written_row(undo, DatumGetJsonbP(slot->tts_values[1]));
	if (undo->kind != CHANGE_DELETE)
		read_image(undo, DatumGetJsonbP(slot->tts_values[0]), builder->values, builder->nulls,
				   NULL);
	writer_put(undo->writer, undo->kind, stored);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(undo->row_context);
}

/* All columns, since a deleted row comes back with its surrogate id and its notes. */
static ColumnMap *
whole_layout(const CatalogEntry *entry)
{
	const ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);

	return column_map_for_target(entry->def, entry->target, column_map_other_columns(map));
}

static WriteCounts
undo_changes(const CatalogEntry *entry, int64 run_id)
{
	Undo undo = {whole_layout(entry), run_id};
	int natts = undo.map->desc->natts;

	undo.stored = target_rows_open(undo.map);
	if (!probes_prepare(undo.stored, INSTANT_MIN))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target \"%s\" has no index on its key and valid_from",
					   get_rel_name(entry->target)),
				errhint("scd2.repair builds it."));
	undo.writer = writer_begin(undo.map, NULL, false);
	undo.values = palloc(natts * sizeof(Datum));
	undo.nulls = palloc(natts * sizeof(bool));
	undo.known = palloc(natts * sizeof(bool));
	undo.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);

	/* The opposite of each kind of change is at the opposite end of their order. */
	for (undo.kind = 0; undo.kind < NCHANGE_KINDS; undo.kind++)
		query_each(
			psprintf(
				"SELECT before::pg_catalog.jsonb, after::pg_catalog.jsonb FROM %s WHERE (run_id, change) OPERATOR(pg_catalog.=) (%lld, '%s')"
				" ORDER BY position DESC",
				relation_sql(entry->journal), (long long) run_id,
				change_names[NCHANGE_KINDS - 1 - undo.kind]),
			undo_change, &undo);
	target_rows_close(undo.stored);
	return writer_finish(undo.writer);
}

static void
note_overlap(void *summary, const Problem *problem)
{
	if (strcmp(problem->kind, "overlap") == 0 || strcmp(problem->kind, "multiple_open") == 0 ||
		strcmp(problem->kind, "duplicate") == 0)
		summarize_problem(summary, problem);
}

static ProblemSummary
find_overlaps(const CatalogEntry *entry)
{
	ProblemSummary overlaps = {column_map_for_target(entry->def, entry->target, NIL),
							   CurrentMemoryContext};

	inspect_target(overlaps.map, note_overlap, &overlaps);
	return overlaps;
}

/* A row that was added by hand since the run is in no journal, and may be in the way. */
static WriteCounts
undo_without_overlaps(const CatalogEntry *entry, int64 run_id)
{
	ProblemSummary before = find_overlaps(entry);
	WriteCounts counts = undo_changes(entry, run_id);
	ProblemSummary after = find_overlaps(entry);

	if (after.count > before.count)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot undo run %lld, because versions would overlap", (long long) run_id),
			errdetail("%s", after.first),
			errhint("Remove any row that was added since, or correct the range with scd2.merge."));
	return counts;
}

/* The columns stay, and a horizon that is too late only costs reading. */
static void
restore_state(CatalogEntry *entry, int64 run_id)
{
	State now = entry->state;
	Datum before;
	bool found = query_value(
		psprintf(
			"SELECT before::pg_catalog.jsonb FROM %s WHERE (run_id, change) OPERATOR(pg_catalog.=) (%lld, 'state')",
			relation_sql(entry->journal), (long long) run_id),
		&before);

	entry->state = state_from_json(found ? DatumGetJsonbP(before) : NULL);
	entry->state.columns = now.columns;
	entry->state.horizon = now.horizon;
	entry->state.replay = now.replay;
}

/* Takes back the latest run that wrote, with its marks and coverage. */
void
undo_run(Oid relid)
{
	Target target = target_open(relid, true);
	CatalogEntry *entry = target.entry;
	Caller caller = become_target_owner(target);
	WriteCounts counts;
	Datum latest;
	int64 run_id;

	target.backend->require_local(entry->target, "scd2.undo");
	query_push_snapshot();
	if (!OidIsValid(target_open_journal(entry)) ||
		!query_value(
			psprintf("SELECT pg_catalog.max(run_id)::bigint FROM %s", relation_sql(entry->journal)),
			&latest))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" has no run to undo", get_rel_name(entry->target)),
			errdetail("keep_undo is %d.", entry->def->keep_undo),
			errhint(
				"Only so many of the latest runs that wrote, made after keep_undo was set, can be taken back."));
	run_id = DatumGetInt64(latest);

	counts = undo_without_overlaps(entry, run_id);
	restore_state(entry, run_id);
	query_command(psprintf("DELETE FROM %s WHERE run_id OPERATOR(pg_catalog.=) %lld",
						   relation_sql(entry->journal), (long long) run_id));
	PopActiveSnapshot();
	restore_caller(caller);

	catalog_save(entry);
	catalog_set_run_status(entry->target, run_id, "undone");
	ereport(NOTICE,
			errmsg("%s is as before its latest run: %lld inserted, %lld updated, %lld deleted",
				   get_rel_name(entry->target), (long long) counts.inserted,
				   (long long) counts.updated, (long long) counts.deleted));
}
