/*
 * row_builder.c
 *	  Turns versions into rows of the target, bookkeeping columns included.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "changes/row_builder.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* A builder that fills all the bookkeeping columns of a map's target. */
RowBuilder *
row_builder_create(const ColumnMap *map)
{
	RowBuilder *builder = palloc0(sizeof(RowBuilder));

	builder->map = map;
	builder->clock = GetCurrentTimestamp();
	builder->stored = target_rows_open(map);
	builder->values = palloc0(map->desc->natts * sizeof(Datum));
	builder->nulls = palloc(map->desc->natts * sizeof(bool));
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		builder->fills[meta] = map->form.meta[meta].attnum != InvalidAttrNumber;
	if (builder->fills[META_SCD_ID])
		builder->ids = ids_create(map);
	return builder;
}

/* Closes the target. */
void
row_builder_destroy(RowBuilder *builder)
{
	target_rows_close(builder->stored);
}

/* Starts from a stored row, or from NULLs if there is none. */
void
build_from_stored(RowBuilder *builder, const Row *stored)
{
	ItemPointerData tid;

	if (stored == NULL)
	{
		memset(builder->nulls, true, builder->map->desc->natts);
		return;
	}
	tid = stored->packed->tid;
	target_row_fetch(builder->stored, stored->packed->table, &tid, builder->values, builder->nulls);
}

static inline void
set_meta(RowBuilder *builder, MetaColumn meta, Datum value)
{
	int position = builder->map->form.meta[meta].attnum - 1;

	builder->values[position] = value;
	builder->nulls[position] = false;
}

static inline void
set_flag(RowBuilder *builder, MetaColumn meta, bool flag)
{
	if (builder->fills[meta])
		set_meta(builder, meta, stored_form_flag_value(&builder->map->form, meta, flag));
}

/* Sets written_at, if the target has it. */
void
build_written_at(RowBuilder *builder)
{
	if (builder->fills[META_WRITTEN_AT])
		set_meta(builder, META_WRITTEN_AT,
				 stored_form_time_value(&builder->map->form, META_WRITTEN_AT, TIMESTAMPTZOID,
										builder->clock));
}

/* Sets the columns that change when a version is closed or reopened. */
void
build_end(RowBuilder *builder, Instant until)
{
	const StoredForm *form = &builder->map->form;
	int position = form->meta[META_VALID_TO].attnum - 1;

	if (builder->fills[META_VALID_TO])
		builder->values[position] = stored_form_end_value(form, until, &builder->nulls[position]);
	set_flag(builder, META_IS_CURRENT, until == INSTANT_MAX);
	build_written_at(builder);
}

/* A version that begins at as_of still records the source's own time, as in dbt. */
static void
set_updated_at(RowBuilder *builder, const Version *version)
{
	const ColumnMap *map = builder->map;
	Oid type = map->calendar->type;

	Instant at = version->from;
	int column = map->updated_column;

	if (column >= 0 && !version->is_marker && !version->row->nulls[column])
	{
		type = getBaseType(map->columns[column].type.type);
		at = instant_from_datum(type, version->row->values[column]);
	}
	set_meta(builder, META_UPDATED_AT,
			 stored_form_time_value(&map->form, META_UPDATED_AT, type, at));
}

/*
 * dbt derives a marker's id from that of the version that it ends. That suits current state only:
 * in a replay the id must not depend on what was stored before.
 */
static char *
version_id(RowBuilder *builder, const Version *version)
{
	const ColumnMap *map = builder->map;
	const MetaAttribute *column = &map->form.meta[META_SCD_ID];

	if (version->is_marker && map->def->strategy->has_as_of &&
		(version->stored == NULL || version->row->packed != version->stored->packed) &&
		packed_is_stored(version->row->packed))
	{
		build_from_stored(builder, version->row);
		if (!builder->nulls[column->attnum - 1])
			return id_of_marker(builder->ids,
								value_text(column->type, builder->values[column->attnum - 1]),
								version->from);
	}
	row_unpack(map, version->row);
	return id_of_version(builder->ids, version->row->values, version->row->nulls, version->from);
}

static void
set_columns(RowBuilder *builder, const Version *version)
{
	const ColumnMap *map = builder->map;

	for (int i = 0; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];
		Row *row = column->kind == COLUMN_DEPARTED && version->kept ? version->kept : version->row;

		if (column->attnum == InvalidAttrNumber || column->kind == COLUMN_META)
			continue;
		row_unpack(map, row);
		/* The stored datum may be a TOAST pointer, which an update can reuse. */
		if (version->stored != NULL &&
			row_same_bytes(map, row, row_unpack(map, version->stored), i))
			continue;
		/* This NULL has met no cast, and a dump of it might not restore. */
		if (column->kind == COLUMN_DEPARTED && row->nulls[i] &&
			get_typtype(column->type.type) == TYPTYPE_DOMAIN)
			domain_check(0, true, column->type.type, NULL, NULL);
		builder->values[column->attnum - 1] = row->values[i];
		builder->nulls[column->attnum - 1] = row->nulls[i];
	}
}

/* Whether a row gets another event. Only then does its id change, since facts may hold that. */
static bool
has_new_event(const RowBuilder *builder, const Version *version)
{
	return version->stored == NULL || builder->renews ||
		   version->from != version->stored->packed->at;
}

/* The row as it is after the version's change. A new one has NULL in the target's own columns. */
void
build_version(RowBuilder *builder, const Version *version)
{
	bool is_rewritten = version->change == CHANGE_INSERT || version->change == CHANGE_REPLACE;
	char *id = builder->fills[META_SCD_ID] && has_new_event(builder, version)
				   ? version_id(builder, version)
				   : NULL;

	build_from_stored(builder, version->stored);
	if (version->change != CHANGE_NONE)
		build_end(builder, version->until);
	if (!is_rewritten)
		return;

	set_columns(builder, version);
	if (builder->fills[META_VALID_FROM])
		set_meta(builder, META_VALID_FROM,
				 instant_to_datum(builder->map->calendar->type, version->start));
	if (builder->fills[META_VERSION_NUMBER])
		set_meta(
			builder, META_VERSION_NUMBER,
			stored_form_integer_value(&builder->map->form, META_VERSION_NUMBER, version->number));
	set_flag(builder, META_IS_DELETED, version->is_marker);
	if (builder->fills[META_UPDATED_AT] &&
		(has_new_event(builder, version) || !packed_is_stored(version->row->packed) ||
		 version->is_marker))
		set_updated_at(builder, version);
	if (id != NULL)
		set_meta(builder, META_SCD_ID,
				 stored_form_text_value(&builder->map->form, META_SCD_ID, id));
}

/* The attnums that a kind of change sets. */
List *
written_columns(const ColumnMap *map, ChangeKind kind)
{
	bool is_whole = kind == CHANGE_INSERT || kind == CHANGE_REPLACE;
	List *attnums = NIL;

	for (int i = 0; i < map->ncolumns && is_whole; i++)
	{
		AttrNumber attnum = map->columns[i].attnum;

		if (attnum != InvalidAttrNumber && map->columns[i].kind != COLUMN_META &&
			(kind == CHANGE_INSERT ||
			 TupleDescAttr(map->desc, attnum - 1)->attidentity != ATTRIBUTE_IDENTITY_ALWAYS))
			attnums = lappend_int(attnums, attnum);
	}
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		if (map->form.meta[meta].attnum != InvalidAttrNumber &&
			(is_whole || meta == META_VALID_TO || meta == META_IS_CURRENT ||
			 meta == META_WRITTEN_AT))
			attnums = lappend_int(attnums, map->form.meta[meta].attnum);
	}
	return attnums;
}
