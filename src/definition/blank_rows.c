/*
 * blank_rows.c
 *	  Leaves out the source rows that are blank lines of a file.
 *
 * Such a row has nothing but the times that the load gave it. The condition goes into the source's
 * FROM items, so that nothing sees the row: alone, it would be a dump that deletes every key.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/heap.h"
#include "definition/blank_rows.h"
#include "utils/builtins.h"

static bool
is_time(const Source *source, const char *name)
{
	return !name_in(source->key, name) &&
		   ((source->updated_at != NULL && name_in(source->updated_at->columns, name)) ||
			(source->loaded_at != NULL && name_in(source->loaded_at->columns, name)));
}

/* A subquery hides system columns, such as tableoid, unless it selects them. */
static List *
add_system_columns(List *items, const Source *source, const Expression *expression)
{
	ListCell *cell;

	foreach(cell, expression ? fragment_mentions(expression->sql) : NIL)
	{
		char *name = lfirst(cell);

		if (SystemAttributeByName(name) != NULL && !name_in(source->names, name) &&
			!name_in(items, name) && expression->reads_system_column)
			items = lappend(items, name);
	}
	return items;
}

/* Call it once the options are resolved. */
void
source_skip_blank_rows(Source *source, const Definition *def)
{
	const char *label = def->meta[META_SOURCE];
	StringInfo filled = makeStringInfo();
	List *items = list_make1("*");
	ListCell *cell;

	/* Unlike IS NOT NULL, this does not look into a composite value. */
	foreach(cell, source->names)
	{
		const char *name = lfirst(cell);

		if (!is_time(source, name) && (label == NULL || strcmp(name, label) != 0))
			appendStringInfo(filled, "%s%s IS DISTINCT FROM NULL", filled->len > 0 ? " OR " : "",
							 quote_identifier(name));
	}
	if (filled->len == 0)
		return;
	source->is_filled = filled->data;

	items = add_system_columns(items, source, source->updated_at);
	items = add_system_columns(items, source, source->loaded_at);
	items = add_system_columns(items, source, source->deleted_when);
	for (SourcePart *part = source->parts; part < source->parts + source->nparts; part++)
		part->from = psprintf("(SELECT %s FROM %s WHERE %s) source", list_text(items), part->from,
							  filled->data);
}
