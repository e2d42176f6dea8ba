/*
 * digests.c
 *	  Sums up the source's rows by day, through the executor and under the active snapshot.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "read/source_filter.h"
#include "slices/digests.h"
#include "utils/builtins.h"

/* No column can have this name. */
#define DELETION_NAME ""

typedef struct DigestReader
{
	DigestScan *scan;
	Digests *digests;
} DigestReader;

/* The days of the definition's zone, on the map's clock. */
Calendar *
calendar_of_days(const ColumnMap *map)
{
	return calendar_create(map->calendar->type, GRAIN_DAY, map->calendar->zone);
}

/* The position of the first day that ends after an instant. */
static inline int
position_of(const Digests *digests, Instant at)
{
	int low = 0;

	for (int high = digests->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (digests->days[middle].day.end <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline bool
is_day_of(const Digests *digests, int position, Instant at)
{
	return position < digests->count && digests->days[position].day.start <= at &&
		   at < digests->days[position].day.end;
}

/* The digest of an instant's day, or NULL. */
const Digest *
digests_find(const Digests *digests, Instant at)
{
	int position = position_of(digests, at);

	return is_day_of(digests, position, at) ? &digests->days[position] : NULL;
}

static void
insert_day(Digests *digests, int position, TimeRange day)
{
	if (digests->count == digests->capacity)
	{
		Size size = (digests->capacity = Max(4, digests->capacity * 2)) * sizeof(Digest);

		digests->days = digests->days ? repalloc(digests->days, size) : palloc(size);
	}
	memmove(&digests->days[position + 1], &digests->days[position],
			(digests->count++ - position) * sizeof(Digest));
	digests->days[position] = (Digest){day, INSTANT_MAX, INSTANT_MIN};
}

static inline void
add_rows(Digest *digest, Instant first, Instant last, int64 rows, uint64 sum)
{
	digest->first = Min(digest->first, first);
	digest->last = Max(digest->last, last);
	digest->rows += rows;
	digest->sum = (digest->sum + sum) & ROW_HASH_MASK;
}

/* Adds rows that were summed up elsewhere. */
void
digests_add(Digests *digests, const Digest *more)
{
	int position = position_of(digests, more->first);

	if (!is_day_of(digests, position, more->first))
		insert_day(digests, position, more->day);
	add_rows(&digests->days[position], more->first, more->last, more->rows, more->sum);
}

/* A run adds new columns to the target after it is planned, so the map may lack some that count. */
static bool
counts(const ColumnMap *map, const char *name)
{
	if (map->def->on_schema_change != SCHEMA_CHANGE_IGNORE)
		return true;
	for (int i = 0; i < map->ncolumns; i++)
	{
		if (strcmp(map->columns[i].name, name) == 0)
			return true;
	}
	return name_in(map->source->updated_at->columns, name);
}

/* Prepares to sum up the rows in some ranges, and perhaps to count those without a time. */
DigestScan
digest_scan_of(const ColumnMap *map, const RangeSet *ranges, bool with_nulls)
{
	const Source *source = map->source;
	const Expression *updated_at = source->updated_at;
	DigestScan scan = {map, calendar_of_days(map), .time_column = -1};
	ListCell *cell;

	foreach(cell, source->names)
	{
		if (!counts(map, lfirst(cell)))
			continue;
		scan.names = lappend(scan.names, lfirst(cell));
		scan.items = lappend(scan.items, pstrdup(quote_identifier(lfirst(cell))));
	}
	if (updated_at->column != NULL && !map->time_is_cast)
		scan.time_column = name_position(scan.names, updated_at->column);
	if (source->deleted_when != NULL)
	{
		scan.names = lappend(scan.names, DELETION_NAME);
		scan.items = lappend(scan.items, psprintf("%s IS TRUE", source->deleted_when->sql));
	}
	if (source->truncated_when != NULL)
	{
		scan.names = lappend(scan.names, " truncated_when");
		scan.items = lappend(scan.items, psprintf("%s IS TRUE", source->truncated_when->sql));
	}
	if (scan.time_column < 0)
	{
		scan.time_column = list_length(scan.items);
		scan.items = lappend(scan.items, map->time_sql);
	}
	scan.where = source_condition(
		map, (SourceFilter){ranges, NULL, with_nulls ? NULL_TIMES_COUNTED : NULL_TIMES_UNSEEN});

	/* Pages are read from the table itself. */
	if (source->is_filled != NULL)
		scan.where = psprintf("%s AND (%s)", scan.where, source->is_filled);
	return scan;
}

/* The query whose rows digest_row() takes. */
char *
digest_scan_sql(const DigestScan *scan, const char *from)
{
	return psprintf("SELECT %s FROM %s WHERE %s", list_text(scan->items), from, scan->where);
}

/* Adds one row. */
void
digest_row(DigestScan *scan, TupleTableSlot *slot, Digests *digests)
{
	Instant at;

	if (unlikely(slot->tts_isnull[scan->time_column]))
	{
		digests->without_time++;
		return;
	}
	at = instant_from_datum(scan->days->type, slot->tts_values[scan->time_column]);
	if (unlikely(!is_day_of(digests, digests->latest, at)))
	{
		if (TIMESTAMP_NOT_FINITE(at))
		{
			digests->infinite++;
			return;
		}
		digests->latest = position_of(digests, at);
		if (!is_day_of(digests, digests->latest, at))
			insert_day(digests, digests->latest, bucket_of(scan->days, at));
	}
	if (unlikely(scan->hasher == NULL))
		scan->hasher = row_hasher_create(slot->tts_tupleDescriptor, scan->names);
	add_rows(&digests->days[digests->latest], at, at, 1,
			 row_hash(scan->hasher, slot->tts_values, slot->tts_isnull));
}

static void
read_row(void *arg, TupleTableSlot *slot)
{
	DigestReader *reader = arg;

	digest_row(reader->scan, slot, reader->digests);
}

/* Adds the rows of a FROM item named "source". */
void
digest_relation(DigestScan *scan, const char *from, Digests *digests)
{
	query_each(digest_scan_sql(scan, from), read_row, &(DigestReader){scan, digests});
}

static void
read_day(void *arg, TupleTableSlot *slot)
{
	DigestReader *reader = arg;
	Calendar *days = reader->scan->days;
	Digest day = {.rows = DatumGetInt64(slot->tts_values[2])};

	if (slot->tts_isnull[0])
	{
		reader->digests->without_time += day.rows;
		return;
	}
	day.first = instant_from_datum(days->type, slot->tts_values[0]);
	day.last = instant_from_datum(days->type, slot->tts_values[1]);
	day.sum = DatumGetInt64(slot->tts_values[3]);
	day.day = bucket_of(days, day.first);
	if (TIMESTAMP_NOT_FINITE(day.first))
		reader->digests->infinite += day.rows;
	else
		digests_add(reader->digests, &day);
}

/* Has other servers sum up their rows, instead of sending them all. */
static void
digest_remotely(DigestScan *scan, const char *from, Digests *digests)
{
	const char *at = scan->map->time_sql;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, scan->names)
		names = lappend(names, quote_literal_cstr(lfirst(cell)));
	query_each(psprintf("SELECT pg_catalog.min(%s), pg_catalog.max(%s), pg_catalog.count(*),"
						" pg_catalog.mod(pg_catalog.sum(scd2_engine.row_hash(ROW(%s),"
						" ARRAY[%s]::pg_catalog.text[])), " UINT64_FORMAT ")::bigint"
						" FROM %s WHERE %s GROUP BY (%s)::pg_catalog.date",
						at, at, list_text(scan->items), list_text(names), ROW_HASH_MASK + 1, from,
						scan->where, at),
			   read_day, &(DigestReader){scan, digests});
}

/* Reads one part of the source. */
Digests
digest_part(DigestScan *scan, int part)
{
	const SourcePart *source = &scan->map->source->parts[part];
	Digests digests = {0};

	if (relation_is_remote(source->relid))
		digest_remotely(scan, source->from, &digests);
	else
		digest_relation(scan, source->from, &digests);
	return digests;
}
