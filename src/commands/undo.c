/*
 * undo.c
 *	  scd2.undo.
 *
 * A run's changes are taken back in the opposite order, so versions never overlap here either.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "commands/target.h"
#include "commands/undo.h"
#include "engine/inspect.h"
#include "journal/image_reader.h"
#include "journal/packed_images.h"
#include "slices/slice_list.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Undo
{
	const ColumnMap *map; /* has the columns that scd2 writes */
	List *source_columns; /* their names, and those of the ones that the target has lost */
	Journal journal;
	Writer *writer;
	TargetRows *stored;
	ImageReader *reader;
	ChangeKind kind; /* of the changes that take the run's back */
	MemoryContext packed_context;
	MemoryContext row_context;
	RowValues written; /* a row as the run left it */
} Undo;

static bool
is_written_column(const Undo *undo, const char *name)
{
	return name_in(undo->source_columns, name) || is_meta_column(undo->map->def, name);
}

/*
 * Sets the columns that an image has, and returns their attnums. The target's own columns belong
 * to its users and triggers, and count only where a deleted row comes back.
 */
static List *
read_image(const Undo *undo, Jsonb *image, RowValues row)
{
	const ColumnMap *map = undo->map;
	List *attnums = NIL;
	ListCell *cell;

	foreach(cell, json_names(image))
	{
		const char *name = lfirst(cell);
		char *text = json_get_text(image, name);
		bool is_own = !is_written_column(undo, name);
		AttrNumber attnum = get_attnum(map->target, name);

		if (is_own && (undo->kind != CHANGE_INSERT || (attnum <= 0 && text == NULL)))
			continue;
		if (attnum <= 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("cannot undo run %lld, because target \"%s\" no longer has column \"%s\"",
					   (long long) undo->journal.run_id, get_rel_name(map->target), name),
				errhint("Give the column its old name, or add it again."));
		if (TupleDescAttr(map->desc, attnum - 1)->attgenerated)
			continue;
		row.values[attnum - 1] = image_reader_value(undo->reader, attnum, text);
		row.nulls[attnum - 1] = text == NULL;
		attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

/*
 * Whether the row in the builder is as the run left it. Text decides, since not all types have =.
 */
static bool
is_unchanged(const Undo *undo, List *attnums)
{
	const RowBuilder *builder = undo->writer->builder;
	const RowValues *written = &undo->written;
	ListCell *cell;

	foreach(cell, attnums)
	{
		int i = lfirst_int(cell) - 1;
		Oid type = TupleDescAttr(undo->map->desc, i)->atttypid;

		/* An undo or an erasure since has stamped it anew. */
		if (i + 1 == undo->map->form.meta[META_WRITTEN_AT].attnum)
			continue;
		if (written->nulls[i] && builder->nulls[i])
			continue;
		if (written->nulls[i] || builder->nulls[i] ||
			strcmp(value_text(type, written->values[i]), value_text(type, builder->values[i])) != 0)
			return false;
	}
	return true;
}

/* Finds the stored row that an image shows, and leaves it in the builder. */
static Row *
find_written_row(Undo *undo, Jsonb *image)
{
	const ColumnMap *map = undo->map;
	RowValues written = undo->written;
	Datum key[INDEX_MAX_KEYS];
	bool key_nulls[INDEX_MAX_KEYS];
	int valid_from = map->form.meta[META_VALID_FROM].attnum - 1;
	Instant at = INSTANT_MIN;
	List *attnums;
	RowArray rows;

	memset(written.nulls, true, map->desc->natts);
	attnums = read_image(undo, image, written);
	for (int i = 0; i < map->nkeys; i++)
	{
		key[i] = written.values[map->columns[i].attnum - 1];
		key_nulls[i] = written.nulls[map->columns[i].attnum - 1];
	}
	if (!written.nulls[valid_from])
		at = instant_from_datum(map->calendar->type, written.values[valid_from]);

	rows = probe_key(undo->stored, packed_key_create(map, key, key_nulls, makeStringInfo()),
					 (TimeRange){at, instant_add(at, 1)});
	for (int i = 0; i < rows.count; i++)
	{
		if (rows.rows[i].packed->at != at)
			continue;
		build_from_stored(undo->writer->builder, &rows.rows[i]);
		if (is_unchanged(undo, attnums))
			return &rows.rows[i];
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot undo run %lld, because rows that it wrote have changed since",
				   (long long) undo->journal.run_id),
			errdetail("One is %s.", version_text(map, written)),
			errhint("Take that change back first, or correct the range with scd2.merge."));
}

/* Deleted rows come back with the columns that they had. One added since gets its default. */
static void
insert_columns(Undo *undo, List *attnums)
{
	Changes *changes = undo->writer->changes;
	AttrNumber written_at = undo->map->form.meta[META_WRITTEN_AT].attnum;
	MemoryContext previous;

	if (changes->queues[CHANGE_INSERT] != NULL)
		return;
	previous = MemoryContextSwitchTo(changes->context);
	attnums = list_copy(attnums);
	changes->columns[CHANGE_INSERT] =
		written_at ? list_append_unique_int(attnums, written_at) : attnums;
	MemoryContextSwitchTo(previous);
}

static void
undo_change(Undo *undo, const ImagePair *images)
{
	RowBuilder *builder = undo->writer->builder;
	RowValues row = {builder->values, builder->nulls};
	MemoryContext previous = MemoryContextSwitchTo(undo->row_context);
	Row *stored = NULL;

	if ((images->before == NULL) != (undo->kind == CHANGE_DELETE) ||
		(images->after == NULL) != (undo->kind == CHANGE_INSERT))
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the journal of run %lld lacks a row image", (long long) undo->journal.run_id),
			errhint("It was changed from outside. Correct the range with scd2.merge."));

	if (undo->kind == CHANGE_INSERT)
	{
		build_from_stored(builder, NULL);
		insert_columns(undo, read_image(undo, images->before, row));
	}
	else
	{
		stored = find_written_row(undo, images->after);
		if (undo->kind != CHANGE_DELETE)
			read_image(undo, images->before, row);
	}
	build_written_at(builder);
	writer_put(undo->writer, undo->kind, stored);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(undo->row_context);
}

/* A RowCallback for the journal's before, after, columns and images. */
static void
undo_journal_row(void *arg, TupleTableSlot *slot)
{
	Undo *undo = arg;
	MemoryContext previous = MemoryContextSwitchTo(undo->packed_context);
	const Datum *values = slot->tts_values;
	const bool *nulls = slot->tts_isnull;

	if (nulls[2] || nulls[3])
		undo_change(undo, &(ImagePair){nulls[0] ? NULL : DatumGetJsonbP(values[0]),
									   nulls[1] ? NULL : DatumGetJsonbP(values[1])});
	else
	{
		List *pairs = images_unpack(DatumGetArrayTypeP(values[2]), DatumGetByteaPP(values[3]));

		for (int i = list_length(pairs) - 1; i >= 0; i--)
			undo_change(undo, list_nth(pairs, i));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(undo->packed_context);
}

static ColumnMap *
written_layout(const Undo *undo, const CatalogEntry *entry)
{
	List *names = column_map_other_columns(undo->map);
	ListCell *cell;

	foreach(cell, names)
	{
		if (!is_written_column(undo, lfirst(cell)))
			names = foreach_delete_current(names, cell);
	}
	return column_map_for_target(entry->def, entry->target, names);
}

static WriteCounts
undo_changes(const CatalogEntry *entry, int64 run_id)
{
	Undo undo = {column_map_for_target(entry->def, entry->target, NIL),
				 entry->state.columns,
				 {entry->journal, run_id}};

	undo.map = written_layout(&undo, entry);
	undo.stored = target_rows_open(undo.map);
	if (!probes_prepare(undo.stored, INSTANT_MIN))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target \"%s\" has no index on its key and valid_from",
					   get_rel_name(entry->target)),
				errhint("scd2.repair builds it."));
	undo.writer = writer_begin(undo.map, NULL, false);
	undo.written = row_values_create(undo.map);
	undo.packed_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 journal row", ALLOCSET_DEFAULT_SIZES);
	undo.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);

	/* The opposite of each kind of change is at the opposite end of their order. */
	undo.reader = image_reader_begin(&undo.journal, undo.map);
	for (undo.kind = 0; undo.kind < NCHANGE_KINDS; undo.kind++)
		query_each(
			psprintf(
				"SELECT before::pg_catalog.jsonb, after::pg_catalog.jsonb, columns::pg_catalog.text[], images::pg_catalog.bytea"
				" FROM %s WHERE (run_id, change) OPERATOR(pg_catalog.=) (%lld, '%s')"
				" ORDER BY position DESC",
				relation_sql(entry->journal), (long long) run_id,
				change_names[NCHANGE_KINDS - 1 - undo.kind]),
			undo_journal_row, &undo);
	image_reader_end(undo.reader);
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

/* The columns stay, and a merged_until that is too late only costs reading. */
static void
restore_state(CatalogEntry *entry, int64 run_id)
{
	State now = entry->state;
	Jsonb *before = journal_read(entry->journal, run_id, "state");

	entry->state = state_from_json(before);

	/* A change of the definition has taken the marks out of the journal, and outdates the sums too.
	 */
	if (json_get_object(before, "marks") == NULL && now.slices != NULL)
		entry->state.slices = book_to_json(&(SliceBook){
			.unfollowed = book_from_json(now.slices).unfollowed, .trimmed_before = INSTANT_MIN});
	entry->state.columns = now.columns;
	entry->state.merged_until = now.merged_until;
	entry->state.replay = now.replay;
	entry->state.closed_by = now.closed_by;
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
