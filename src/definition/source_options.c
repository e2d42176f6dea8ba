/*
 * source_options.c
 *	  Finds the columns and expressions that a definition's options name in its source.
 */
#include "postgres.h"

#include "base/names.h"
#include "definition/source.h"
#include "definition/tracked.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

/* The type of a column that the source has. */
ColumnType
source_type_of(const Source *source, const char *name)
{
	int position = name_position(source->names, name);

	Assert(position >= 0);
	return source->types[position];
}

static char *
find_column(const Source *source, Option option, const char *item)
{
	int position = name_match(item, source->names);
	Oid type;

	if (position < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("%s names column \"%s\", which the source does not have",
					   option_names[option], name_parse(item)),
				errhint("Its columns are: %s.", name_list_text(source->names)));

	type = source->types[position].type;
	if ((option == OPTION_KEY || option == OPTION_ORDER_BY || option == OPTION_SEQUENCE_BY) &&
		!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("%s column \"%s\" is of type %s, which has no order", option_names[option],
					   (char *) list_nth(source->names, position), format_type_be(type)),
				errhint("Cast it in a view or a source_query, to text or jsonb for example."));
	return list_nth(source->names, position);
}

/* The columns that a list names. With "lenient", one that has left the source is only noted. */
static List *
find_columns(Source *source, const Definition *def, Option option, bool lenient)
{
	bool takes_star = option == OPTION_CHECK_COLS || option == OPTION_PARTIAL_COLS;
	bool has_star = false;
	List *names = NIL;
	ListCell *cell;

	if (def->option[option] == NULL)
		return NIL;
	foreach(cell, list_parse(option_names[option], def->option[option]))
	{
		char *name;

		if (takes_star && strcmp(lfirst(cell), "*") == 0)
		{
			has_star = true;
			continue;
		}
		if (lenient && name_match(lfirst(cell), source->names) < 0)
		{
			source->missing[option] = lappend(source->missing[option], name_parse(lfirst(cell)));
			continue;
		}
		name = find_column(source, option, lfirst(cell));
		if (name_in(names, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("%s names column \"%s\" twice", option_names[option], name),
					errhint("List each column once."));
		names = lappend(names, name);
	}
	source->has_star[option] = has_star;
	if (!lenient)
		source->spelling[option] = psprintf("%s%s",
											!has_star ? ""
											: names	  ? "*, "
													  : "*",
											name_list_text(names));
	return source->named[option] = names;
}

static void
resolve_order_by(Source *source, const Definition *def)
{
	List *items = NIL;
	ListCell *cell;

	if (def->option[OPTION_ORDER_BY] == NULL)
		return;
	foreach(cell, list_parse("order_by", def->option[OPTION_ORDER_BY]))
	{
		OrderColumn *column = palloc(sizeof(OrderColumn));

		column->name = find_column(source, OPTION_ORDER_BY,
								   order_item_parse(lfirst(cell), &column->descending));
		source->order_by = lappend(source->order_by, column);
		items = lappend(items, psprintf("%s%s", quote_identifier(column->name),
										column->descending ? " DESC" : ""));
	}
	source->spelling[OPTION_ORDER_BY] = list_text(items);
}

static Expression *
resolve_expression(Source *source, const Definition *def, Option option)
{
	const char *name = option_names[option];
	Expression *expression;

	if (def->option[option] == NULL)
		return NULL;
	expression = fragment_analyze(name, def->option[option], source->parts[0].from, source->names);
	source->spelling[option] = expression->column ? pstrdup(quote_identifier(expression->column))
												  : text_trim(def->option[option]);

	if (option == OPTION_DELETED_WHEN || option == OPTION_TRUNCATED_WHEN)
		fragment_require_boolean(name, expression);
	else if (!is_time_type(expression->type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s \"%s\" is of type %s, not timestamptz, timestamp or date", name,
					   source->spelling[option], format_type_be(expression->type)),
				errhint("Give an expression that converts it, such as %s.",
						option == OPTION_FIRST_VALID_FROM ? "$$date '1900-01-01'$$"
														  : "to_timestamp(ts_ms / 1000.0)"));
	return expression;
}

/* The columns of overwrite_cols and update_cols, which change without starting a version. */
List *
source_carried_columns(const Source *source)
{
	return list_concat_copy(source->named[OPTION_OVERWRITE_COLS],
							source->named[OPTION_UPDATE_COLS]);
}

/* The columns that "*" stands for: all but those that identify, time, order or stamp a row. */
static List *
star_columns(const Source *source, const Definition *def)
{
	const Expression *expressions[] = {source->updated_at,		 source->loaded_at,
									   source->deleted_when,	 source->truncated_when,
									   source->first_valid_from, source->valid_until};
	List *left_out = list_concat_copy(source->key, source->named[OPTION_IGNORE_COLS]);
	ListCell *cell;

	left_out = list_concat(left_out, source_carried_columns(source));
	left_out = list_concat(left_out, loader_columns(def, source->names));
	left_out = list_concat(left_out, source->named[OPTION_SEQUENCE_BY]);

	for (size_t i = 0; i < lengthof(expressions); i++)
	{
		if (expressions[i] != NULL)
			left_out = list_concat(left_out, expressions[i]->columns);
	}
	foreach(cell, source->order_by)
		left_out = lappend(left_out, ((OrderColumn *) lfirst(cell))->name);
	if (def->meta[META_SOURCE] != NULL)
		left_out = lappend(left_out, def->meta[META_SOURCE]);
	return names_without(source->names, left_out);
}

static void
resolve_tracked(Source *source, const Definition *def)
{
	List *ignored = find_columns(source, def, OPTION_IGNORE_COLS, def->is_stored);
	List *named = find_columns(source, def, OPTION_CHECK_COLS, def->is_stored);

	(void) find_columns(source, def, OPTION_OVERWRITE_COLS, def->is_stored);
	(void) find_columns(source, def, OPTION_UPDATE_COLS, def->is_stored);
	source->star = star_columns(source, def);
	source->tracks = def->option[OPTION_CHECK_COLS] != NULL;
	source->tracked = names_without(named, ignored);
	if (source->has_star[OPTION_CHECK_COLS])
		source->tracked = list_concat(source->tracked, names_without(source->star, named));
}

static void
resolve_partial(Source *source, const Definition *def)
{
	source->partial = find_columns(source, def, OPTION_PARTIAL_COLS, def->is_stored);
	if (source->has_star[OPTION_PARTIAL_COLS])
		source->partial = list_concat(list_concat_copy(source->partial, source->star),
									  source_carried_columns(source));
}

/* Whether updated_at is a column with the name of valid_from, and that always holds its value. */
static bool
time_is_valid_from(const Source *source, const Definition *def)
{
	const char *column = source->updated_at->column;
	const char *valid_from = def->meta[META_VALID_FROM];

	return def->strategy->has_ranges && source->first_valid_from == NULL && column != NULL &&
		   valid_from != NULL && strcmp(column, valid_from) == 0;
}

static List *
stored_names(const Source *source, const Definition *def)
{
	List *bounds = NIL;

	if (source->updated_at == NULL ||
		(source->valid_until == NULL && !time_is_valid_from(source, def)))
		return source->names;
	if (source->updated_at->column != NULL)
		bounds = lappend(bounds, source->updated_at->column);
	if (source->valid_until != NULL && source->valid_until->column != NULL)
		bounds = lappend(bounds, source->valid_until->column);
	return names_without(source->names,
						 names_without(bounds, list_concat_copy(source->key, source->tracked)));
}

/* Fills in what the options say about a source whose columns are known. */
void
source_resolve_options(Source *source, const Definition *def)
{
	source->key = find_columns(source, def, OPTION_KEY, false);
	resolve_order_by(source, def);
	(void) find_columns(source, def, OPTION_SEQUENCE_BY, false);
	source->updated_at = resolve_expression(source, def, OPTION_UPDATED_AT);
	source->loaded_at = resolve_expression(source, def, OPTION_LOADED_AT);
	source->deleted_when = resolve_expression(source, def, OPTION_DELETED_WHEN);
	source->truncated_when = resolve_expression(source, def, OPTION_TRUNCATED_WHEN);
	source->first_valid_from = resolve_expression(source, def, OPTION_FIRST_VALID_FROM);
	source->valid_until = resolve_expression(source, def, OPTION_VALID_UNTIL);
	(void) find_columns(source, def, OPTION_DELETE_SCOPE, false);
	resolve_tracked(source, def);
	resolve_partial(source, def);
	source->stored_names = stored_names(source, def);
}
