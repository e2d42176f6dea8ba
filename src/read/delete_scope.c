/*
 * delete_scope.c
 *	  Implements absence.h: a missing key is deleted only if the source has a row of its scope.
 *
 * A key's scope is its values in the columns of delete_scope. No key_filter narrows the scopes,
 * which are held in memory, in order.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "read/absence.h"
#include "read/source_filter.h"
#include "utils/datum.h"

typedef struct Scope
{
	Datum *values;
	bool *nulls;
	RangeSet *buckets;
} Scope;

struct Absence
{
	const ColumnMap *map;
	Calendar *buckets;
	int ncolumns;
	int *columns; /* their positions in the key */
	SortSupportData *order;
	Scope *scopes;
	int64 count;
	int64 capacity;
	const RangeSet *never; /* empty */
};

/* The positions in the key of the columns of delete_scope. */
static List *
scope_columns(const ColumnMap *map)
{
	List *positions = NIL;

	for (int i = 0; i < map->nkeys; i++)
	{
		if (name_in(map->source->named[OPTION_DELETE_SCOPE], map->columns[i].name))
			positions = lappend_int(positions, i);
	}
	return positions;
}

/* The scope of a row of the source or the target, as a select list. */
static char *
scope_sql(const ColumnMap *map)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, scope_columns(map))
		items = lappend(items, column_map_key_sql(map, lfirst_int(cell)));
	return list_text(items);
}

/* The source's rows that meet a condition, each as one more value and then its scope. */
static char *
source_scopes_sql(const ColumnMap *map, const char *value, const char *where)
{
	StringInfo sql = makeStringInfo();

	for (int part = 0; part < map->source->nparts; part++)
		appendStringInfo(sql, "%sSELECT %s, %s FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 value, scope_sql(map), map->source->parts[part].from, where);
	return sql->data;
}

static int
compare_scope(const Absence *absence, const Scope *scope, const Datum *values, const bool *nulls)
{
	int order = 0;

	for (int i = 0; i < absence->ncolumns && order == 0; i++)
		order = ApplySortComparator(scope->values[i], scope->nulls[i], values[i], nulls[i],
									&absence->order[i]);
	return order;
}

static void
add_scope(Absence *absence, const Datum *values, const bool *nulls)
{
	Scope *scope;

	if (absence->count == absence->capacity)
	{
		absence->capacity *= 2;
		absence->scopes = repalloc_huge(absence->scopes, absence->capacity * sizeof(Scope));
	}
	scope = &absence->scopes[absence->count++];
	*scope = (Scope){palloc(absence->ncolumns * sizeof(Datum)), palloc(absence->ncolumns),
					 ranges_empty()};
	for (int i = 0; i < absence->ncolumns; i++)
	{
		const Column *column = &absence->map->columns[absence->columns[i]];

		scope->nulls[i] = nulls[i];
		scope->values[i] = nulls[i] ? 0 : datumCopy(values[i], column->by_value, column->length);
	}
}

static void
read_scope(void *arg, TupleTableSlot *slot)
{
	Absence *absence = arg;
	Instant at =
		slot->tts_isnull[0] ? 0 : instant_from_datum(absence->buckets->type, slot->tts_values[0]);
	TimeRange bucket = bucket_of(absence->buckets, at);

	if (absence->count == 0 || compare_scope(absence, &absence->scopes[absence->count - 1],
											 slot->tts_values + 1, slot->tts_isnull + 1) != 0)
		add_scope(absence, slot->tts_values + 1, slot->tts_isnull + 1);
	ranges_add(absence->scopes[absence->count - 1].buckets, bucket.start, bucket.end);
}

/* Reads what absence_limits() needs for some ranges. That is NULL without a delete_scope. */
Absence *
absence_read(const ColumnMap *map, Calendar *buckets, const RangeSet *ranges)
{
	List *columns = scope_columns(map);
	const char *aliases = column_aliases(list_length(columns));
	Absence *absence;

	if (columns == NIL)
		return NULL;
	absence = palloc(sizeof(Absence));
	*absence = (Absence){map,
						 buckets,
						 list_length(columns),
						 palloc(list_length(columns) * sizeof(int)),
						 palloc0(list_length(columns) * sizeof(SortSupportData)),
						 palloc(sizeof(Scope)),
						 .capacity = 1,
						 .never = ranges_empty()};
	for (int i = 0; i < absence->ncolumns; i++)
	{
		absence->columns[i] = list_nth_int(columns, i);
		column_prepare_sort(&map->columns[absence->columns[i]], &absence->order[i]);
	}

	query_each(
		psprintf("SELECT DISTINCT at, %s FROM (%s) scopes (at, %s) ORDER BY %s, at", aliases,
				 source_scopes_sql(map, buckets->grain == GRAIN_ALL ? "NULL::int" : map->time_sql,
								   time_condition(map, ranges)),
				 aliases, aliases),
		read_scope, absence);
	return absence;
}

/* The only buckets in which a key's absence counts, or NULL if it counts in all. */
const RangeSet *
absence_limits(const Absence *absence, const PackedKey *key)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	int64 low = 0;
	int64 high;

	if (absence == NULL)
		return NULL;
	high = absence->count;

	/* The scope's columns are in the key's order, so this overwrites none that is still needed. */
	unpack_key(absence->map, key, values, nulls);
	for (int i = 0; i < absence->ncolumns; i++)
	{
		values[i] = values[absence->columns[i]];
		nulls[i] = nulls[absence->columns[i]];
	}

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;
		int order = compare_scope(absence, &absence->scopes[middle], values, nulls);

		if (order == 0)
			return absence->scopes[middle].buckets;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return absence->never;
}

/*
 * The number of the target's live keys, or with a delete_scope of those in a scope that the source
 * has.
 * The count may stop at "enough".
 */
int64
count_deletable_keys(const ColumnMap *map, int64 enough)
{
	const char *live =
		psprintf("%s source WHERE %s AND NOT %s", relation_sql(map->target),
				 stored_form_open_sql(&map->form, NULL), stored_form_marker_sql(&map->form, NULL));
	const char *aliases = column_aliases(list_length(scope_columns(map)));
	Datum count;

	if (scope_columns(map) == NIL)
		query_value(psprintf("SELECT pg_catalog.count(*) FROM (SELECT 1 FROM %s LIMIT %lld) live",
							 live, (long long) enough),
					&count);
	else
		query_value(
			psprintf(
				"SELECT pg_catalog.sum(keys)::bigint FROM (SELECT pg_catalog.count(*) FILTER (WHERE is_stored) AS keys"
				" FROM (SELECT true, %s FROM %s UNION ALL %s) sides (is_stored, %s) GROUP BY %s HAVING pg_catalog.bool_or(NOT is_stored)) scopes",
				scope_sql(map), live, source_scopes_sql(map, "false", "true"), aliases, aliases),
			&count);
	return DatumGetInt64(count);
}

/*
 * The name of an option by which a key's chain depends on the rows of other keys, or NULL. With
 * one, whatever works on some of the keys needs the whole source.
 */
const char *
option_linking_keys(const Definition *def)
{
	return def->option[OPTION_DELETE_SCOPE] != NULL ? option_names[OPTION_DELETE_SCOPE] : NULL;
}
