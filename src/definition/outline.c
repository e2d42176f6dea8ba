/*
 * outline.c
 *	  A source as the shared steps of scd2.define are told of it.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "definition/outline.h"
#include "definition/placeholder.h"
#include "utils/lsyscache.h"

/* The options that name columns, in their usual spelling. */
Jsonb *
source_spelling(const Source *source)
{
	StringInfo json = json_begin();

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (source->spelling[option] != NULL)
			json_put_text(json, option_names[option], source->spelling[option]);
	}
	return json_end(json);
}

static void
put_mentions(StringInfo json, Option option, const Expression *expression)
{
	if (expression != NULL)
		json_put_texts(json, option_names[option], expression->columns);
}

static Jsonb *
mentions(const Source *source)
{
	StringInfo json = json_begin();
	List *order_by = NIL;
	ListCell *cell;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (source->named[option] != NIL)
			json_put_texts(json, option_names[option], source->named[option]);
	}
	foreach(cell, source->order_by)
		order_by = lappend(order_by, ((OrderColumn *) lfirst(cell))->name);
	json_put_texts(json, option_names[OPTION_ORDER_BY], order_by);
	put_mentions(json, OPTION_UPDATED_AT, source->updated_at);
	put_mentions(json, OPTION_LOADED_AT, source->loaded_at);
	put_mentions(json, OPTION_DELETED_WHEN, source->deleted_when);
	put_mentions(json, OPTION_TRUNCATED_WHEN, source->truncated_when);
	put_mentions(json, OPTION_FIRST_VALID_FROM, source->first_valid_from);
	put_mentions(json, OPTION_VALID_UNTIL, source->valid_until);
	return json_end(json);
}

static void
put_time(StringInfo json, Option option, const Expression *expression)
{
	if (expression == NULL)
		return;
	json_put_text(json, option_names[option], expression->sql);
	json_put_int(json, psprintf("%s_type", option_names[option]), expression->type);
}

static void
put_columns(StringInfo json, const Source *source, const char *placeholder)
{
	int count = list_length(source->names);
	int64 *base_types = palloc(count * sizeof(int64));
	List *column_types = NIL;
	List *no_placeholder = NIL;

	for (int i = 0; i < count; i++)
	{
		ColumnType type = source->types[i];

		base_types[i] = getBaseType(type.type);
		column_types = lappend(column_types, psprintf("%s%s", type_sql(type.type, type.typmod),
													  collation_sql(type.type, type.collation)));
		if (placeholder != NULL && !placeholder_fits(placeholder, type.type))
			no_placeholder = lappend(no_placeholder, list_nth(source->names, i));
	}
	json_put_texts(json, "names", source->names);
	json_put_texts(json, "column_types", column_types);
	json_put_ints(json, "base_types", base_types, count);
	json_put_texts(json, "no_placeholder", no_placeholder);
}

/* An object with the fields of the type scd2_engine.source_outline. */
Jsonb *
source_outline(const Source *source, const Definition *def)
{
	StringInfo json = json_begin();
	List *labels = NIL;

	for (int part = 0; part < source->nparts; part++)
		labels = lappend(labels, source->parts[part].label);
	json_put_texts(json, "labels", labels);
	json_put_text(json, "first_part", source->parts[0].from);
	put_columns(json, source, def->option[OPTION_UNCHANGED_VALUE]);
	json_put_texts(json, "stored", source->stored_names);
	json_put_texts(json, "key", source->key);
	json_put_texts(json, "tracked", source->tracked);
	json_put_texts(json, "partial", source->partial);
	json_put_object(json, "mentions", mentions(source));
	put_time(json, OPTION_UPDATED_AT, source->updated_at);
	put_time(json, OPTION_VALID_UNTIL, source->valid_until);
	return json_end(json);
}
