/*
 * scd_id.c
 *	  The values of scd_id.
 *
 * dbt takes the md5 of the key's parts and the time, joined by "|", with NULL as ''. So does this,
 * except for keys whose joined text another key might share: a part that is '', or that holds the
 * separator. Those get an encoding of their own.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_type.h"
#include "common/md5.h"
#include "definition/row_expression.h"
#include "definition/scd_id.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define MD5_TEXT_SIZE 33

struct IdMaker
{
	const ColumnMap *map;

	List *parts;		   /* a RowExpression for each column of the key, as text */
	RowExpression *joined; /* for scd_id_key, or NULL */
	List *separators;
	bool *is_free_text; /* for each part, whether it can hold a separator by chance */
};

static bool
find_separators(Node *node, void *separators)
{
	const Const *constant = (const Const *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Const) && !constant->constisnull &&
		(constant->consttype == TEXTOID || constant->consttype == UNKNOWNOID))
	{
		char *text = value_text(constant->consttype, constant->constvalue);

		if (text[0] != '\0')
			*(List **) separators = lappend(*(List **) separators, text);
	}
	return expression_tree_walker(node, find_separators, separators);
}

static RowExpression *
text_expression(const ColumnMap *map, const char *sql)
{
	return row_expression_create(map, map->nkeys, "scd_id_key",
								 psprintf("%s::pg_catalog.text", sql));
}

/* Prepares to make ids. This is where a bad scd_id_key is refused. */
IdMaker *
ids_create(const ColumnMap *map)
{
	const char *option = map->def->option[OPTION_SCD_ID_KEY];
	IdMaker *ids = palloc0(sizeof(IdMaker));

	ids->map = map;
	ids->separators = list_make1("|");
	ids->is_free_text = palloc(map->nkeys * sizeof(bool));
	for (int i = 0; i < map->nkeys; i++)
	{
		const Column *column = &map->columns[i];
		char category;
		bool is_preferred;

		ids->parts = lappend(ids->parts, text_expression(map, column->stored_sql));
		get_type_category_preferred(column->type.type, &category, &is_preferred);
		ids->is_free_text[i] = map->nkeys > 1 && category != TYPCATEGORY_NUMERIC &&
							   category != TYPCATEGORY_DATETIME &&
							   getBaseType(column->type.type) != UUIDOID;
	}
	if (option != NULL)
	{
		ids->joined = text_expression(map, fragment_analyze_key("scd_id_key", option,
																column_map_from(map, map->nkeys),
																column_map_key_names(map))
											   ->sql);

		find_separators((Node *) ids->joined->expr, &ids->separators);
	}

	return ids;
}

static char *
evaluate(const RowExpression *expression, const Datum *key, const bool *key_nulls)
{
	bool is_null;
	Datum value = row_expression_evaluate(expression, key, key_nulls, &is_null);

	return is_null ? NULL : TextDatumGetCString(value);
}

static bool
is_ambiguous(const IdMaker *ids, int position, const char *part)
{
	ListCell *cell;

	foreach(cell, ids->separators)
	{
		if (ids->is_free_text[position] && strstr(part, lfirst(cell)) != NULL)
			return true;
	}
	return part[0] == '\0';
}

static char *
hash_with_time(const IdMaker *ids, const char *prefix, Instant at)
{
	char *text = psprintf("%s|%s", prefix, instant_text(ids->map->calendar->type, at));
	char *id = palloc(MD5_TEXT_SIZE);
	const char *error;

	if (!pg_md5_hash(text, strlen(text), id, &error))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not compute scd_id: %s", error));
	return id;
}

/* The id of the version of a key whose event is at an instant. */
char *
id_of_version(IdMaker *ids, const Datum *key, const bool *key_nulls, Instant from)
{
	const ColumnMap *map = ids->map;

	StringInfo plain = makeStringInfo();
	StringInfo exact = makeStringInfo();
	bool ambiguous = false;
	char *joined;

	for (int i = 0; i < map->nkeys; i++)
	{
		char *part = evaluate(list_nth(ids->parts, i), key, key_nulls);

		appendStringInfo(plain, "%s%s", i > 0 ? "|" : "", part ? part : "");
		appendStringInfo(exact, "|%d|%s", part ? (int) strlen(part) : -1, part ? part : "");
		ambiguous |= part != NULL && is_ambiguous(ids, i, part);
	}

	joined = ids->joined ? evaluate(ids->joined, key, key_nulls) : plain->data;
	return hash_with_time(ids, ambiguous || joined == NULL ? exact->data : joined, from);
}

/* dbt's id for a marker row, from that of the version that it ends. */
char *
id_of_marker(IdMaker *ids, const char *previous, Instant from)
{
	return hash_with_time(ids, previous, from);
}
