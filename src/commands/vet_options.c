/*
 * vet_options.c
 *	  Checks of a new or changed definition against its source.
 *
 * They catch what a run would accept, but is probably not what was meant.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_type.h"
#include "commands/define.h"
#include "definition/placeholder.h"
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
	char category = TypeCategory(source_type_of(source, name).type);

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
	settled = list_concat(list_concat(settled, source->named[OPTION_IGNORE_COLS]),
						  source_carried_columns(source));
	if (def->meta[META_SOURCE] != NULL)
		settled = lappend(settled, def->meta[META_SOURCE]);
	settled = warn_of_mentions(source, OPTION_UPDATED_AT, source->updated_at, settled);
	settled = warn_of_mentions(source, OPTION_LOADED_AT, source->loaded_at, settled);
	settled = warn_of_mentions(source, OPTION_FIRST_VALID_FROM, source->first_valid_from, settled);
	settled = warn_of_mentions(source, OPTION_VALID_UNTIL, source->valid_until, settled);
	(void) warn_of_mentions(source, OPTION_DELETED_WHEN, source->deleted_when, settled);
}

static void
refuse_column(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
			errhint("%s", hint));
}

static void
require_one_list(const Source *source)
{
	static const Option lists[] = {OPTION_CHECK_COLS, OPTION_IGNORE_COLS, OPTION_OVERWRITE_COLS,
								   OPTION_UPDATE_COLS};
	ListCell *cell;

	for (size_t i = 1; i < lengthof(lists); i++)
	{
		foreach(cell, source->named[lists[i]])
		{
			for (size_t j = 0; j < i; j++)
			{
				if (name_in(source->named[lists[j]], lfirst(cell)))
					refuse_column(psprintf("column \"%s\" is in both %s and %s",
										   (char *) lfirst(cell), option_names[lists[j]],
										   option_names[lists[i]]),
								  "A column follows one rule. Take it off one of the lists.");
			}
		}
	}
}

/* The option by which a column identifies, times or orders a row, or NULL. */
static const char *
other_use(const Source *source, const char *name)
{
	if (name_in(source->key, name))
		return "key";
	if (source->updated_at != NULL && name_in(source->updated_at->columns, name))
		return "updated_at";
	if (is_order_column(source, name))
		return "order_by";
	if (source->deleted_when != NULL && name_in(source->deleted_when->columns, name))
		return "deleted_when";
	if (source->first_valid_from != NULL && name_in(source->first_valid_from->columns, name))
		return "first_valid_from";
	return NULL;
}

static void
vet_carried(const Source *source, Option option)
{
	ListCell *cell;

	foreach(cell, source->named[option])
	{
		const char *use = other_use(source, lfirst(cell));

		if (use != NULL)
			refuse_column(
				psprintf("%s names column \"%s\", which %s uses", option_names[option],
						 (char *) lfirst(cell), use),
				"A version must keep its own value there. Give the column a second name in a view, and list that.");
	}
}

static bool
can_hold_word(Oid type, const char *word)
{
	Oid scalar;
	bool is_array;

	return placeholder_form(placeholder_create(word), type, &scalar, &is_array) != PLACEHOLDER_NONE;
}

static void
vet_partial(const Source *source, const Definition *def)
{
	List *kept = list_concat_copy(source->tracked, source_carried_columns(source));
	ListCell *cell;

	foreach(cell, source->partial)
	{
		const char *name = lfirst(cell);

		if (name_in(source->key, name))
			refuse_column(psprintf("partial_cols names column \"%s\", which is in the key", name),
						  "Every source row must have its whole key.");
		if (source->tracks && !name_in(kept, name))
			refuse_column(
				psprintf("partial column \"%s\" is not tracked, so a value for it could be lost",
						 name),
				"Add it to check_cols, update_cols or overwrite_cols, or leave it out of partial_cols.");
		if (def->option[OPTION_UNCHANGED_VALUE] != NULL &&
			name_in(source->named[OPTION_PARTIAL_COLS], name) &&
			!can_hold_word(source_type_of(source, name).type, def->option[OPTION_UNCHANGED_VALUE]))
			ereport(
				WARNING,
				errmsg("partial column \"%s\" is of type %s, which cannot hold unchanged_value",
					   name, format_type_be(source_type_of(source, name).type)),
				errhint(
					"Each of its values counts, NULL too. Without unchanged_value, NULL means \"as before\"."));
	}
}

static void
vet_scope(const Source *source)
{
	List *outside = names_without(source->named[OPTION_DELETE_SCOPE], source->key);

	if (outside != NIL)
		refuse_column(psprintf("delete_scope names column \"%s\", which is not in the key",
							   (char *) linitial(outside)),
					  psprintf("Choose among %s, or add it to key.", name_list_text(source->key)));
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
	require_one_list(defining->source);
	vet_carried(defining->source, OPTION_OVERWRITE_COLS);
	vet_carried(defining->source, OPTION_UPDATE_COLS);
	vet_partial(defining->source, defining->def);
	vet_scope(defining->source);
	warn_of_untracked(defining->source, defining->def);
	if (defining->source->valid_until != NULL)
		vet_periods(defining->source, defining->def);
}
