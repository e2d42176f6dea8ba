/*
 * undo.c
 *	  scd2.undo, and the row images that it works from.
 *
 * A run's changes are taken back in the opposite order, so versions never overlap here either.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "citus/citus.h"
#include "definition/names.h"
#include "engine/inspect.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "run/journal.h"
#include "util/json.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scd2_row_image);
PG_FUNCTION_INFO_V1(scd2_undo);

typedef struct Undo
{
	const Layout *layout;
	int64 run_id;
	Writer *writer;
	Stored *stored;
	ChangeKind kind; /* of the changes that take the run's back */
	MemoryContext row_context;

	/* A row as the run left it, in the target's order of columns. */
	Datum *values;
	bool *nulls;
	bool *known; /* false for a column that was added since */
} Undo;

Datum
scd2_row_image(PG_FUNCTION_ARGS)
{
	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	StringInfo image = json_begin();

	heap_deform_tuple(&tuple, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && !column->attgenerated)
			json_put_text(image, NameStr(column->attname),
						  nulls[i] ? NULL : value_text(column->atttypid, values[i]));
	}
	ReleaseTupleDesc(desc);
	PG_RETURN_JSONB_P(json_end(image));
}

/* Sets the columns that an image has. */
static void
read_image(const Undo *undo, Jsonb *image, Datum *values, bool *nulls, bool *known)
{
	const Layout *layout = undo->layout;
	ListCell *cell;

	foreach(cell, json_names(image))
	{
		int position = get_attnum(layout->target, lfirst(cell)) - 1;
		char *text = json_get_text(image, lfirst(cell));
		Form_pg_attribute column;
		Oid input;
		Oid parameter;

		if (position < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("cannot undo run %lld, because target \"%s\" no longer has column \"%s\"",
					   (long long) undo->run_id, get_rel_name(layout->target),
					   (char *) lfirst(cell)),
				errhint("Give the column its old name, or add it again."));
		column = TupleDescAttr(layout->desc, position);
		getTypeInputInfo(column->atttypid, &input, &parameter);
		values[position] =
			text ? OidInputFunctionCall(input, text, parameter, column->atttypmod) : 0;
		nulls[position] = text == NULL;
		if (known != NULL)
			known[position] = true;
	}
}

/*
 * Whether the row in the former is as the run left it. Text decides, since that is what
 * was kept.
 */
static bool
is_unchanged(const Undo *undo)
{
	const Former *former = undo->writer->former;

	for (int i = 0; i < undo->layout->desc->natts; i++)
	{
		Oid type = TupleDescAttr(undo->layout->desc, i)->atttypid;

		if (!undo->known[i] || (undo->nulls[i] && former->nulls[i]))
			continue;
		if (undo->nulls[i] || former->nulls[i] ||
			strcmp(value_text(type, undo->values[i]), value_text(type, former->values[i])) != 0)
			return false;
	}
	return true;
}

/* Finds the stored row that an image shows, and leaves it in the former. */
static Row *
find_written_row(Undo *undo, Jsonb *image)
{
	const Layout *layout = undo->layout;
	Datum key[INDEX_MAX_KEYS];
	bool key_nulls[INDEX_MAX_KEYS];
	int valid_from = layout->role[ROLE_VALID_FROM].attnum - 1;
	Instant at = INSTANT_MIN;
	RowArray rows;

	memset(undo->nulls, true, layout->desc->natts);
	memset(undo->known, false, layout->desc->natts);
	read_image(undo, image, undo->values, undo->nulls, undo->known);
	for (int i = 0; i < layout->nkeys; i++)
	{
		key[i] = undo->values[layout->columns[i].attnum - 1];
		key_nulls[i] = undo->nulls[layout->columns[i].attnum - 1];
	}
	if (!undo->nulls[valid_from])
		at = instant_from_datum(layout->calendar->type, undo->values[valid_from]);

	rows = stored_probe(undo->stored, packed_key_create(layout, key, key_nulls, makeStringInfo()),
						(TimeRange){at, instant_add(at, 1)});
	for (int i = 0; i < rows.count; i++)
	{
		if (rows.rows[i].item->at != at)
			continue;
		form_stored(undo->writer->former, &rows.rows[i]);
		if (is_unchanged(undo))
			return &rows.rows[i];
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot undo run %lld, because rows that it wrote have changed since",
				   (long long) undo->run_id),
			errdetail("One is the version of key %s that begins at %s.",
					  key_text(layout, key, key_nulls), instant_text(layout->calendar->type, at)),
			errhint("Take that change back first, or correct the range with scd2.merge."));
}

static void
undo_change(void *arg, TupleTableSlot *slot)
{
	Undo *undo = arg;
	Former *former = undo->writer->former;
	MemoryContext previous = MemoryContextSwitchTo(undo->row_context);
	Row *stored = NULL;

	if (slot->tts_isnull[0] != (undo->kind == CHANGE_DELETE) ||
		slot->tts_isnull[1] != (undo->kind == CHANGE_INSERT))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the journal of run %lld lacks a row image", (long long) undo->run_id),
				errhint("It was changed from outside. Correct the range with scd2.merge."));

	if (undo->kind == CHANGE_INSERT)
		form_stored(former, NULL);
	else
		stored = find_written_row(undo, DatumGetJsonbP(slot->tts_values[1]));
	if (undo->kind != CHANGE_DELETE)
		read_image(undo, DatumGetJsonbP(slot->tts_values[0]), former->values, former->nulls, NULL);
	writer_put(undo->writer, undo->kind, stored);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(undo->row_context);
}

/* All columns, since a deleted row comes back with its surrogate id and its notes. */
static Layout *
whole_layout(const Entry *entry)
{
	const Layout *layout = layout_for_target(entry->def, entry->target, NIL);

	return layout_for_target(entry->def, entry->target, layout_other_columns(layout));
}

static WriteCounts
undo_changes(const Entry *entry, int64 run_id)
{
	Undo undo = {whole_layout(entry), run_id};
	int natts = undo.layout->desc->natts;

	undo.stored = stored_open(undo.layout);
	if (!stored_prepare_probes(undo.stored, INSTANT_MIN))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target \"%s\" has no index on its key and valid_from",
					   get_rel_name(entry->target)),
				errhint("scd2.repair builds it."));
	undo.writer = writer_begin(undo.layout, NULL, false);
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
	stored_close(undo.stored);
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
find_overlaps(const Entry *entry)
{
	ProblemSummary overlaps = {layout_for_target(entry->def, entry->target, NIL),
							   CurrentMemoryContext};

	inspect_target(overlaps.layout, note_overlap, &overlaps);
	return overlaps;
}

/* A row that was added by hand since the run is in no journal, and may be in the way. */
static WriteCounts
undo_without_overlaps(const Entry *entry, int64 run_id)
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
restore_state(Entry *entry, int64 run_id)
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

Datum
scd2_undo(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), true);
	Entry *entry = target.entry;
	Session session = target_session(target);
	WriteCounts counts;
	Datum latest;
	int64 run_id;

	citus_refuse(entry->target, "scd2.undo");
	query_push_snapshot();
	if (!OidIsValid(journal_open(entry)) ||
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
	session_leave(session);

	catalog_save(entry);
	catalog_set_run_status(entry->target, run_id, "undone");
	ereport(NOTICE,
			errmsg("%s is as before its latest run: %lld inserted, %lld updated, %lld deleted",
				   get_rel_name(entry->target), (long long) counts.inserted,
				   (long long) counts.updated, (long long) counts.deleted));
	PG_RETURN_VOID();
}
