/*
 * redefine.c
 *	  What follows from changing the options of a target that has a definition.
 */
#include "postgres.h"

#include "base/names.h"
#include "commands/define.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Whether two definitions differ in more than how runs are scheduled, kept and read. */
bool
definition_is_changed(const Definition *before, const Definition *def)
{
	for (Option option = 0; option < OPTION_SEARCH_PATH; option++)
	{
		if (option != OPTION_LOOKBACK && option != OPTION_KEEP_UNDO &&
			option != OPTION_ON_SCHEMA_CHANGE && option_differs(before, def, option))
			return true;
	}
	return false;
}

/* Whether a change of an option makes stored rows mean something else. */
bool
changes_meaning(const Definition *before, const Definition *def, Option option)
{
	if (!option_differs(before, def, option))
		return false;

	switch (option)
	{
		case OPTION_KEY:
		case OPTION_STRATEGY:
		case OPTION_UPDATED_AT:
		case OPTION_GRAIN:
		case OPTION_TIME_ZONE:
		case OPTION_DELETED_WHEN:
		case OPTION_LAYOUT:
		case OPTION_OVERWRITE_COLS:
		case OPTION_UPDATE_COLS:
		case OPTION_PARTIAL_COLS:
		case OPTION_UNCHANGED_VALUE:
		case OPTION_FIRST_VALID_FROM:
		case OPTION_FLAG_VALUES:
		case OPTION_VALID_UNTIL:
			return true;
		case OPTION_VALID_TO_OFFSET:
			return before->valid_to_offset != def->valid_to_offset;
		case OPTION_VALID_TO_CURRENT:
			return before->option[option] != NULL;
		case OPTION_HARD_DELETES:
			return before->hard_deletes == HARD_DELETES_NEW_RECORD ||
				   def->hard_deletes == HARD_DELETES_NEW_RECORD;
		case OPTION_COLUMN_NAMES:
			for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
			{
				if (before->meta[meta] != NULL &&
					(def->meta[meta] == NULL || strcmp(before->meta[meta], def->meta[meta]) != 0))
					return true;
			}
			return false;
		default:
			return false;
	}
}

static char *
describe_change(const Definition *before, const Definition *def, Option option)
{
	if (option == OPTION_SOURCE_QUERY && before->option[option] && def->option[option])
		return "source_query changes";
	return psprintf("%s changes from %s to %s", option_names[option],
					before->option[option] ? quote_literal_cstr(before->option[option]) : "none",
					def->option[option] ? quote_literal_cstr(def->option[option]) : "none");
}

static bool
is_worth_a_notice(const Definition *before, const Definition *def, Option option)
{
	/* Other SQL seldom depends on the path, which differs between sessions for no reason. */
	if (option == OPTION_SEARCH_PATH && def->option[OPTION_SOURCE_QUERY] == NULL)
		return false;

	/* A setting that an earlier release did not save has not changed. */
	if (option > OPTION_SEARCH_PATH && before->option[option] == NULL)
		return false;
	return option_differs(before, def, option);
}

/* Returns whether stored rows will mean something else. */
bool
vet_changes(const Defining *defining, bool is_empty)
{
	const char *target = get_rel_name(defining->entry->target);
	List *names = NIL;
	List *changes = NIL;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (!changes_meaning(defining->before, defining->def, option))
			continue;
		names = lappend(names, (char *) option_names[option]);
		changes = lappend(changes, describe_change(defining->before, defining->def, option));
	}
	if (names != NIL && !is_empty && !defining->force)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("changing %s would make the rows of target \"%s\" mean something else",
				   list_text(names), target),
			errdetail("%s.", list_text(changes)),
			errhint(
				"Options that are left out return to their defaults. To go ahead, pass force => true."));

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (is_worth_a_notice(defining->before, defining->def, option))
			ereport(NOTICE, errmsg("%s: %s", target,
								   describe_change(defining->before, defining->def, option)));
	}
	return names != NIL;
}

/* Clears the marks, coverage and journal that the new definition outdates. */
void
forget_outdated_progress(const Defining *defining, bool new_meaning)
{
	const Definition *def = defining->def;
	CatalogEntry *entry = defining->entry;
	List *labels = NIL;
	ListCell *cell;

	if (new_meaning)
	{
		state_forget_progress(&entry->state);
		journal_clear(entry->journal);
	}
	else if (option_differs(defining->before, def, OPTION_SOURCE_QUERY) ||
			 option_differs(defining->before, def, OPTION_LOADED_AT) ||
			 option_differs(defining->before, def, OPTION_BEGIN_AT))
	{
		entry->state.marks = NIL;
		journal_forget_marks(entry->journal);
	}

	for (int part = 0; part < defining->source->nparts; part++)
		labels = lappend(labels, defining->source->parts[part].label);
	foreach(cell, entry->state.marks)
	{
		if (!name_in(labels, ((Mark *) lfirst(cell))->label))
			entry->state.marks = foreach_delete_current(entry->state.marks, cell);
	}
}
