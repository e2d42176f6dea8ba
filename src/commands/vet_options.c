/*
 * vet_options.c
 *	  Checks of a new or changed definition against its source.
 *
 * They catch what a run would accept, but is probably not what was meant.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/pg_type.h"
#include "commands/define.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"

static bool
is_order_column(const Source *source, const char *name)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, source->order_by)
		found |= strcmp(((OrderColumn *) lfirst(cell))->name, name) == 0;
	return found;
}

/* A boolean, a number or a time in such an expression is nearly always a flag or a clock. */
static bool
looks_like_data(const Source *source, const char *name)
{
	char category = TypeCategory(source->types[name_position(source->names, name)].type);

	return category != TYPCATEGORY_BOOLEAN && category != TYPCATEGORY_NUMERIC &&
		   category != TYPCATEGORY_DATETIME;
}

/* Returns "settled" with the columns that it has warned of. */
static List *
warn_of_mentions(const Source *source, Option option, const Expression *expression, List *settled)
{
	ListCell *cell;

	foreach(cell, expression ? names_without(expression->columns, settled) : NIL)
	{
		const char *name = lfirst(cell);

		if (is_order_column(source, name) || !looks_like_data(source, name))
			continue;
		ereport(
			WARNING,
			errmsg("column \"%s\" is not tracked, because %s uses it", name, option_names[option]),
			errdetail("A change in that column alone starts no version."),
			errhint("Track it with check_cols => %s, or confirm this with ignore_cols => %s.",
					quote_literal_cstr(psprintf("*, %s", quote_identifier(name))),
					quote_literal_cstr(quote_identifier(name))));
		settled = lappend(settled, lfirst(cell));
	}
	return settled;
}

/* "*" leaves out each column that an expression mentions, though it may be the one that matters. */
static void
warn_of_untracked(const Source *source, const Definition *def)
{
	List *settled = list_concat_copy(source->key, source->tracked);

	if (!source->has_star[OPTION_CHECK_COLS])
		return;
	settled = list_concat(settled, source->named[OPTION_IGNORE_COLS]);
	if (def->meta[META_SOURCE] != NULL)
		settled = lappend(settled, def->meta[META_SOURCE]);
	settled = warn_of_mentions(source, OPTION_UPDATED_AT, source->updated_at, settled);
	settled = warn_of_mentions(source, OPTION_LOADED_AT, source->loaded_at, settled);
	(void) warn_of_mentions(source, OPTION_DELETED_WHEN, source->deleted_when, settled);
}

/* Refuses, or warns of, what is doubtful in the options. */
void
vet_options(const Defining *defining)
{
	static const Option instants[] = {OPTION_BEGIN_AT, OPTION_VALID_TO_CURRENT};

	for (size_t i = 0; i < lengthof(instants); i++)
	{
		if (defining->given.option[instants[i]] != NULL)
			instant_require_unambiguous(defining->given.option[instants[i]],
										option_names[instants[i]]);
	}
	warn_of_untracked(defining->source, defining->def);
}
