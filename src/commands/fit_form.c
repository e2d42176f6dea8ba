/*
 * fit_form.c
 *	  Fits the stored form of a target's rows to its definition: ends, flags and their types.
 *
 * A table from another tool, or from before a change of options, may say the same in another form.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "commands/define.h"
#include "engine/inspect.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "write/target_table.h"

/* The gaps that tools leave between one version's valid_to and the next one's valid_from. */
static const struct
{
	int64 length;
	const char *text;
} usual_offsets[] = {
	{USECS_PER_DAY, "1 day"}, {USECS_PER_SEC, "1 second"}, {1000, "1 ms"}, {1, "1 microsecond"}};

static const MetaColumn flag_columns[] = {META_IS_DELETED, META_IS_CURRENT};

/* How the versions of each key follow each other, as the map reads them. */
typedef struct Gaps
{
	const ColumnMap *map;
	int64 shift; /* by which ends are about to move */
	int64 pairs;
	int64 abutting;
	int64 abutting_if_shifted;
	int64 usual[lengthof(usual_offsets)];
	char *too_short; /* a key with a version that the shift would end before its start, or NULL */
	MemoryContext context;
} Gaps;

static void
count_gaps(void *arg, RowArray stored)
{
	Gaps *gaps = arg;

	for (int i = 0; i < stored.count; i++)
	{
		const PackedRow *row = stored.rows[i].packed;
		Instant next = i + 1 < stored.count ? stored.rows[i + 1].packed->at : INSTANT_MAX;

		if (TIMESTAMP_NOT_FINITE(row->until))
			continue;
		if (gaps->too_short == NULL &&
			instant_add(row->until, gaps->shift - gaps->map->form.offset) < row->at)
			gaps->too_short =
				MemoryContextStrdup(gaps->context, row_key_text(gaps->map, &stored.rows[i]));
		if (next == INSTANT_MAX)
			continue;
		gaps->pairs++;
		gaps->abutting += row->until == next;
		gaps->abutting_if_shifted += instant_add(row->until, gaps->shift) == next;
		for (size_t j = 0; j < lengthof(usual_offsets); j++)
			gaps->usual[j] += instant_add(row->until, usual_offsets[j].length) == next;
	}
}

static Gaps
find_gaps(const ColumnMap *map, int64 shift)
{
	Gaps gaps = {map, shift, .context = CurrentMemoryContext};

	inspect_keys(map, count_gaps, &gaps);
	return gaps;
}

static void
refuse_inclusive_ends(const ColumnMap *map)
{
	Gaps gaps = find_gaps(map, 0);

	for (size_t i = 0; i < lengthof(usual_offsets) && gaps.abutting == 0; i++)
	{
		if (gaps.usual[i] * 2 > gaps.pairs)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the ends in column \"%s\" of target \"%s\" look inclusive",
					   map->def->meta[META_VALID_TO], get_rel_name(map->target)),
				errdetail(
					"Most versions end %s before the next one begins, and none ends just there.",
					usual_offsets[i].text),
				errhint(
					"Say so with valid_to_offset => '%s'. If these are true gaps, pass force => true.",
					usual_offsets[i].text));
	}
}

static bool
has_flag(const StoredForm *form, MetaColumn meta)
{
	return form->meta[meta].attnum != InvalidAttrNumber && form->meta[meta].type != BOOLOID;
}

static void
refuse_other_flags(const ColumnMap *map, MetaColumn meta)
{
	const StoredForm *form = &map->form;
	const char *column = stored_form_column_sql(form, meta, NULL);
	const char *is_known = psprintf("%s OR %s", stored_form_flag_is_sql(form, meta, true, NULL),
									stored_form_flag_is_sql(form, meta, false, NULL));
	List *others;

	if (form->def->flag_words[0] == NULL && !is_integer_type(form->meta[meta].type))
		is_known = psprintf(
			"pg_catalog.lower(%s::pg_catalog.text COLLATE pg_catalog.\"C\") OPERATOR(pg_catalog.=) ANY ('{true,false}')",
			column);
	others = query_strings(psprintf(
		"SELECT DISTINCT pg_catalog.quote_literal(%s::pg_catalog.text) FROM %s WHERE %s IS NOT NULL AND NOT (%s) ORDER BY 1 LIMIT 3",
		column, relation_sql(map->target), column, is_known));
	if (others != NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("column \"%s\" of target \"%s\" holds other values than a run would write",
				   form->def->meta[meta], get_rel_name(map->target)),
			errdetail("It holds %s, and a run writes %s and %s.", list_text(others),
					  stored_form_flag_literal(form, meta, true),
					  stored_form_flag_literal(form, meta, false)),
			errhint(
				"Give its true and false with flag_values, as in flag_values => 'Y,N', or pass force => true."));
}

/* Refuses to adopt rows that seem to be in another form than the definition says. */
void
form_vet_rows(const ColumnMap *map)
{
	if (map->form.offset == 0)
		refuse_inclusive_ends(map);
	for (size_t i = 0; i < lengthof(flag_columns); i++)
	{
		if (has_flag(&map->form, flag_columns[i]))
			refuse_other_flags(map, flag_columns[i]);
	}
}

static void
refuse_column_type(const ColumnMap *map, MetaColumn meta, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of target \"%s\" %s", map->def->meta[meta],
				   get_rel_name(map->target), problem),
			errhint("%s", hint));
}

/* Refuses bookkeeping columns that cannot hold all that a run would write to them. */
void
form_vet_columns(const ColumnMap *map)
{
	const StoredForm *form = &map->form;
	int64 step = stored_form_resolution(form, META_VALID_TO);

	if (step > stored_form_resolution(form, META_VALID_FROM))
		refuse_column_type(
			map, META_VALID_TO, psprintf("is coarser than \"%s\"", map->def->meta[META_VALID_FROM]),
			"Ends would be rounded, and versions would overlap. Give valid_to the precision of valid_from.");
	if (form->offset % step != 0)
		refuse_column_type(
			map, META_VALID_TO,
			psprintf("is too coarse for valid_to_offset (%s)",
					 map->def->option[OPTION_VALID_TO_OFFSET]),
			"Give a multiple of the column's smallest step, such as '1 day' for a date.");
	if (form->time_type == DATEOID && map->source->valid_until != NULL &&
		map->source->valid_until->type != DATEOID)
		refuse_column_type(
			map, META_VALID_TO, "is a date, and would lose the time of valid_until",
			"Cast valid_until to date, or updated_at and the target's times to a timestamp.");

	for (size_t i = 0; i < 2 * lengthof(flag_columns); i++)
	{
		const MetaAttribute *column = &form->meta[flag_columns[i / 2]];
		const char *word = stored_form_flag_word(form, i % 2 == 0);

		if (column->typmod >= VARHDRSZ && pg_mbstrlen(word) > column->typmod - VARHDRSZ)
			refuse_column_type(
				map, flag_columns[i / 2], psprintf("is too short for \"%s\"", word),
				"Give its true and false with flag_values, as in flag_values => 'Y,N'.");
	}
}

static void
rewrite(const ColumnMap *map, MetaColumn meta, const char *value, const char *where)
{
	const StoredForm *form = &map->form;
	const char *stamp = "";

	if (form->meta[META_WRITTEN_AT].attnum != InvalidAttrNumber)
		stamp = psprintf(", %s = %s", stored_form_column_sql(form, META_WRITTEN_AT, NULL),
						 instant_sql(TIMESTAMPTZOID, GetCurrentTimestamp()));
	query_command_for(psprintf("rewriting %s in its new form", meta_names[meta]),
					  psprintf("UPDATE %s SET %s = %s%s WHERE %s", relation_sql(map->target),
							   stored_form_column_sql(form, meta, NULL), value, stamp, where));
}

/* Keeps open versions open. */
static void
rewrite_open_ends(const ColumnMap *map, const Definition *before)
{
	const StoredForm *form = &map->form;
	Instant old = instant_parse(before->option[OPTION_VALID_TO_CURRENT], form->time_type,
								before->zone, "valid_to_current");

	rewrite(
		map, META_VALID_TO,
		map->def->option[OPTION_VALID_TO_CURRENT] ? instant_sql(form->time_type, form->open_from)
												  : "NULL",
		psprintf("%s OPERATOR(pg_catalog.>=) %s", stored_form_column_sql(form, META_VALID_TO, NULL),
				 instant_sql(form->time_type, stored_form_round(form, META_VALID_TO, old))));
}

static void
rewrite_closed_ends(const ColumnMap *map, const Definition *before)
{
	const StoredForm *form = &map->form;
	Gaps gaps = find_gaps(map, before->valid_to_offset - form->offset);

	/* If the offset grows, versions that abut in the old form would overlap in the new one. */
	if (gaps.abutting > gaps.abutting_if_shifted &&
		(gaps.shift > 0 || gaps.abutting_if_shifted == 0))
	{
		ereport(
			WARNING,
			errmsg(
				"the ends in target \"%s\" seem to have the new valid_to_offset already, and were left as they are",
				get_rel_name(map->target)),
			errdetail("Read that way, %lld of %lld versions end just where the next one begins.",
					  (long long) gaps.abutting, (long long) gaps.pairs),
			errhint(
				"If those were true gaps, move each closed valid_to by the change of the offset with UPDATE."));
		return;
	}
	if (gaps.too_short != NULL && gaps.shift < 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("key %s has a version that is shorter than valid_to_offset (%s)",
					   gaps.too_short, map->def->option[OPTION_VALID_TO_OFFSET]),
				errhint("Give a smaller valid_to_offset."));
	rewrite(
		map, META_VALID_TO,
		stored_form_shift_sql(form, stored_form_column_sql(form, META_VALID_TO, NULL), gaps.shift),
		psprintf("NOT %s", stored_form_open_sql(form, NULL)));
}

/*
 * is_current follows from valid_to. A value of is_deleted that only the old form knows is
 * translated.
 */
static void
rewrite_flag(const ColumnMap *map, const Definition *before, MetaColumn meta)
{
	const StoredForm *form = &map->form;
	Definition old_def = *map->def;
	StoredForm old;
	const char *is_true = stored_form_open_sql(form, NULL);
	const char *where = psprintf("%s IS NOT NULL", stored_form_column_sql(form, meta, NULL));

	memcpy(old_def.flag_words, before->flag_words, sizeof(old_def.flag_words));
	old = stored_form_of(&old_def, map->target);
	if (meta == META_IS_DELETED)
	{
		is_true = stored_form_flag_is_sql(&old, meta, true, NULL);
		where = psprintf("(%s OR %s)", is_true, stored_form_flag_is_sql(&old, meta, false, NULL));
	}
	rewrite(map, meta,
			psprintf("CASE WHEN %s THEN %s ELSE %s END", is_true,
					 stored_form_flag_literal(form, meta, true),
					 stored_form_flag_literal(form, meta, false)),
			psprintf("%s AND NOT CASE WHEN %s THEN %s ELSE %s END", where, is_true,
					 stored_form_flag_is_sql(form, meta, true, NULL),
					 stored_form_flag_is_sql(form, meta, false, NULL)));
}

/* Warns of the views on a target if its stored form changes, since they spell out the old one. */
void
form_warn_of_views(const CatalogEntry *entry, const Definition *before)
{
	const Definition *def = entry->def;
	List *views;

	if (!option_differs(before, def, OPTION_VALID_TO_CURRENT) &&
		!option_differs(before, def, OPTION_FLAG_VALUES) &&
		before->valid_to_offset == def->valid_to_offset &&
		!changes_meaning(before, def, OPTION_COLUMN_NAMES) &&
		!changes_meaning(before, def, OPTION_HARD_DELETES) &&
		!option_differs(before, def, OPTION_TIME_ZONE))
		return;
	views = target_views(entry->target, def->meta[META_VALID_TO]);
	if (views != NIL)
		ereport(
			WARNING,
			errmsg("views on target \"%s\" may read its rows in their old form: %s",
				   get_rel_name(entry->target), list_text(views)),
			errdetail("How an open version, an end or a deletion is stored has changed."),
			errhint(
				"Call scd2.create_views and scd2.create_timeline again, and check views of your own."));
}

/* Rewrites the ends and flags whose options have changed, unless they have the new form already. */
void
form_rewrite_rows(const CatalogEntry *entry, const Definition *before)
{
	const Definition *def = entry->def;
	const ColumnMap *map = column_map_for_target(def, entry->target, NIL);

	if (changes_meaning(before, def, OPTION_VALID_TO_CURRENT))
		rewrite_open_ends(map, before);
	if (changes_meaning(before, def, OPTION_VALID_TO_OFFSET))
		rewrite_closed_ends(map, before);
	for (size_t i = 0; i < lengthof(flag_columns); i++)
	{
		if (changes_meaning(before, def, OPTION_FLAG_VALUES) &&
			has_flag(&map->form, flag_columns[i]))
			rewrite_flag(map, before, flag_columns[i]);
	}
}
