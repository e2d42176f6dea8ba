/*
 * stored_form.c
 *	  scd2.stored_form: how to read a target's rows, as SQL.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_collation_d.h"
#include "definition/tracked.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_stored_form);

static Datum
names_datum(List *names)
{
	Datum *texts = palloc((list_length(names) + 1) * sizeof(Datum));

	for (int i = 0; i < list_length(names); i++)
		texts[i] = CStringGetTextDatum(list_nth(names, i));
	return PointerGetDatum(
		construct_array(texts, list_length(names), TEXTOID, -1, false, TYPALIGN_INT));
}

/* The target's columns that come from the source, in the target's order. */
static List *
columns_from_source(const ColumnMap *map, const CatalogEntry *entry)
{
	List *names = column_map_other_columns(map);
	ListCell *cell;

	foreach(cell, names)
	{
		if (!name_in(entry->state.columns, lfirst(cell)))
			names = foreach_delete_current(names, cell);
	}
	return names;
}

/* A template for format(), with %1$s where the instant goes. */
static Datum
ends_after_template(const StoredForm *form, const char *alias)
{
	/* No name is long enough to hold this. */
	const char *slot = psprintf("%0*d", NAMEDATALEN, 0);
	Datum sql = CStringGetTextDatum(stored_form_ends_after_sql(form, slot, alias));

	sql = DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, sql, CStringGetTextDatum("%"),
								  CStringGetTextDatum("%%"));
	return DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, sql, CStringGetTextDatum(slot),
								   CStringGetTextDatum("%1$s"));
}

static Datum
describe(const CatalogEntry *entry, const char *alias, TupleDesc desc)
{
	const ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);
	const StoredForm *form = &map->form;
	Datum values[] = {names_datum(column_map_key_names(map)),
					  names_datum(columns_that_count(entry->def, columns_from_source(map, entry))),
					  ObjectIdGetDatum(form->time_type),
					  CStringGetTextDatum(entry->def->option[OPTION_TIME_ZONE]),
					  CStringGetTextDatum(stored_form_column_sql(form, META_VALID_FROM, alias)),
					  CStringGetTextDatum(stored_form_end_sql(form, alias)),
					  CStringGetTextDatum(stored_form_event_sql(form, entry->target, alias)),
					  CStringGetTextDatum(stored_form_open_sql(form, alias)),
					  CStringGetTextDatum(stored_form_marker_sql(form, alias)),
					  ends_after_template(form, alias)};
	bool nulls[lengthof(values)] = {0};

	Assert(desc->natts == lengthof(values));
	return row_datum(BlessTupleDesc(desc), values, nulls);
}

Datum
scd2_stored_form(PG_FUNCTION_ARGS)
{
	const CatalogEntry *entry = catalog_read(target_argument(fcinfo));
	Caller caller = become_owner(entry->def, relation_owner(entry->target));
	TupleDesc desc;
	Datum row;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	row = describe(entry, text_argument(fcinfo, 1), desc);
	restore_caller(caller);
	return row;
}
