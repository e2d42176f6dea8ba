/*
 * fit_target.c
 *	  Makes a target's columns, index and rows fit the definition that it is given.
 */
#include "postgres.h"

#include "commands/adopt.h"
#include "commands/define.h"
#include "commands/target.h"
#include "definition/tracked.h"
#include "read/chain_index.h"
#include "read/target_scan.h"
#include "utils/lsyscache.h"
#include "write/target_table.h"

/* What a run would find wrong later is better refused now. */
static void
vet_columns(const Defining *defining)
{
	const CatalogEntry *entry = defining->entry;
	ColumnMap *map =
		column_map_for_run(entry->def, defining->source, entry->target, entry->state.columns);

	if (map->nkeys >= INDEX_MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS), errmsg("key has %d columns", map->nkeys),
				errhint("An index has room for %d and valid_from. Join some in a view.",
						INDEX_MAX_KEYS - 1));
	if (defining->needs_zone && entry->def->strategy->has_as_of &&
		map->calendar->type != TIMESTAMPTZOID)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"time_zone is required, because column \"%s\" has no zone and the session is not in UTC",
				entry->def->meta[META_VALID_FROM]),
			errhint("Give the zone of its values. dbt writes them in the session's."));
	if (defining->is_changed)
		form_vet_columns(map);
	row_builder_destroy(row_builder_create(map));
}

static bool
still_has_columns(Oid target, const Definition *def)
{
	bool found = true;
	ListCell *cell;

	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		found &=
			def->meta[meta] == NULL || get_attnum(target, def->meta[meta]) != InvalidAttrNumber;
	foreach(cell, option_columns(def, OPTION_KEY))
		found &= get_attnum(target, lfirst(cell)) != InvalidAttrNumber;
	return found;
}

static void
leave_old_key(const Defining *defining, bool is_empty)
{
	Oid target = defining->entry->target;

	if (still_has_columns(target, defining->before))
		target_drop_index(column_map_for_target(defining->before, target, NIL));
	if (!is_empty)
		ereport(
			WARNING,
			errmsg("the rows of target \"%s\" were chained by its old key", get_rel_name(target)),
			errdetail(
				"They stay as they are, and an open one stays open until a run meets it under the new key."),
			errhint(
				"Chain them anew with full_refresh => true, or correct them by hand and call scd2.verify."));
}

/*
 * Gives the entry its new definition, after changing the target to fit. It refuses what would not.
 */
void
fit_target(Defining *defining)
{
	CatalogEntry *entry = defining->entry;
	Definition *def = defining->def;
	const Definition *before = defining->before;
	bool is_empty = !target_has_rows(entry->target);
	bool new_meaning = before != NULL && vet_changes(defining, is_empty);
	List *added_meta;

	entry->def = def;
	target_open_journal(entry);
	if (before != NULL)
	{
		forget_outdated_progress(defining, new_meaning);
		journal_trim(entry->journal, entry->def->keep_undo);
		if (option_differs(before, def, OPTION_KEY))
			leave_old_key(defining, is_empty);
	}
	else if (!is_empty)
	{
		/* A key column of NULLs would make one key of all the rows. */
		ListCell *cell;

		foreach(cell, defining->source->key)
		{
			if (get_attnum(entry->target, lfirst(cell)) == InvalidAttrNumber)
				ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("target \"%s\" has rows, but no column \"%s\" for the key",
							   get_rel_name(entry->target), (char *) lfirst(cell)),
						errhint("Add and fill the column, or give the key that the rows have."));
		}
	}

	/* Later changes of the source's columns are for runs to follow. */
	added_meta = target_sync_meta(entry->target, def, before, defining->source, is_empty);
	if (before != NULL && option_differs(before, def, OPTION_UPDATED_AT))
		target_sync_times(entry->target, def, before, defining->source, is_empty);
	if (before == NULL || new_meaning)
		target_sync_columns(entry->target, def, defining->source, NIL, true);
	vet_columns(defining);
	if (before == NULL)
		entry->state.columns = defining->source->stored_names;

	if (before != NULL)
		form_warn_of_views(entry, before);
	if (!is_empty && before != NULL)
		form_rewrite_rows(entry, before);
	else if (!is_empty && !defining->force)
		form_vet_rows(column_map_for_target(def, entry->target, NIL));
	if (before != NULL && defining->force && def->meta[META_SCD_ID] != NULL &&
		option_differs(before, def, OPTION_SCD_ID_KEY))
		added_meta = list_append_unique_int(added_meta, META_SCD_ID);
	if (!is_empty)
		adopt_fill_meta(entry, added_meta);
	if (before == NULL ? !defining->was_created : new_meaning && !is_empty)
		adopt_rows(entry, defining->source, before == NULL, defining->force);
	else if (!is_empty && !entry->state.has_rows)
		adopt_copied_rows(entry, defining->source);
	if (!is_empty && (before == NULL || defining->force))
		restate_rows(defining);
	entry->state.has_rows |= !is_empty;

	/* A first run that fails can leave rows behind, if they are committed apart from it. */
	if (is_empty && backend_of(entry->target)->alter_apart != NULL)
	{
		ColumnMap *map = column_map_for_target(def, entry->target, NIL);

		if (!target_has_index(map))
			target_create_index(map);
	}
}
