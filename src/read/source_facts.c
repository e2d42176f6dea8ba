/*
 * source_facts.c
 *	  Questions about the source as a whole, which no key_filter narrows.
 *
 * Most are a min() or max() of updated_at, which an index on it answers at once.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "read/source_facts.h"
#include "read/source_filter.h"

typedef struct BucketReader
{
	const ColumnMap *map;
	RangeSet *buckets;
} BucketReader;

/* The dumps of one part of the source. */
typedef struct DumpReader
{
	Calendar *calendar;
	DumpArray *found;
} DumpReader;

/* Whether a part of the source has a row that meets a condition. */
bool
source_has_rows(const ColumnMap *map, int part, const char *where)
{
	const SourcePart *source = &map->source->parts[part];

	/* Other servers would send all their rows before the first was returned. */
	return query_exists(psprintf("SELECT FROM %s WHERE %s%s", source->from, where,
								 source->is_remote ? " LIMIT 1" : ""));
}

/*
 * A shortcut before source_has_rows(), for a condition that is one range of updated_at. If many
 * rows meet that, the planner would collect them all, or scan from the table's start. False says
 * nothing.
 */
bool
source_index_has_rows(const ColumnMap *map, int part, const char *where)
{
	const SourcePart *source = &map->source->parts[part];

	return map->source->updated_at != NULL && !source->is_remote &&
		   query_exists_by_index(psprintf("SELECT %s FROM %s WHERE %s ORDER BY 1",
										  map->source->updated_at->sql, source->from, where));
}

/* Whether any part has a row in some ranges. A min() without an index would read them all. */
bool
source_has_rows_in(const ColumnMap *map, const RangeSet *ranges)
{
	const char *where = time_condition(map, ranges);

	for (int part = 0; part < map->source->nparts && ranges->count > 0; part++)
	{
		if ((ranges->count == 1 && source_index_has_rows(map, part, where)) ||
			source_has_rows(map, part, where))
			return true;
	}
	return false;
}

/* The min or max of an expression, cast to a type. */
static Instant
aggregate(const ColumnMap *map, int part, const char *function, const Expression *value,
		  const char *cast, Oid type, const char *where)
{
	Datum result;

	if (query_value(psprintf("SELECT pg_catalog.%s(%s)::%s FROM %s WHERE %s", function, value->sql,
							 cast, map->source->parts[part].from, where),
					&result))
		return instant_from_datum(type, result);
	return strcmp(function, "min") == 0 ? INSTANT_MAX : INSTANT_MIN;
}

/* INSTANT_MAX if there is no row. */
Instant
source_oldest(const ColumnMap *map, int part, const char *where)
{
	const MetaAttribute *valid_from = &map->form.meta[META_VALID_FROM];

	return aggregate(map, part, "min", map->source->updated_at,
					 type_sql(valid_from->type, valid_from->typmod), valid_from->type, where);
}

/* INSTANT_MIN if there is no row. */
Instant
source_newest(const ColumnMap *map, int part)
{
	const MetaAttribute *valid_from = &map->form.meta[META_VALID_FROM];

	return aggregate(map, part, "max", map->source->updated_at,
					 type_sql(valid_from->type, valid_from->typmod), valid_from->type, "true");
}

/* In UTC, and not later than the clock. INSTANT_MIN if there is no such row. */
TimestampTz
source_newest_load(const ColumnMap *map, int part, TimestampTz clock)
{
	const Source *source = map->source;
	const Expression *value = source->loaded_at ? source->loaded_at : source->updated_at;
	Instant newest = aggregate(map, part, "max", value, type_sql(value->type, -1), value->type,
							   comparison_sql(map, value, "<=", clock));

	return instant_convert(newest, value->type, TIMESTAMPTZOID, map->def->zone);
}

static void
read_day(void *arg, TupleTableSlot *slot)
{
	BucketReader *reader = arg;
	Calendar *calendar = reader->map->calendar;

	/*
	 * Rows without a proper time go into the earliest or the latest range, whose scan refuses them.
	 */
	Instant first =
		slot->tts_isnull[0] ? INSTANT_MIN : instant_from_datum(calendar->type, slot->tts_values[0]);
	Instant last =
		slot->tts_isnull[1] ? INSTANT_MIN : instant_from_datum(calendar->type, slot->tts_values[1]);

	ranges_add(reader->buckets, bucket_of(calendar, Min(first, END_TIMESTAMP - 1)).start,
			   bucket_of(calendar, last).end);
}

/* Adds the buckets of some rows, and on each day those between them. */
void
source_find_buckets(const ColumnMap *map, int part, const char *where, RangeSet *buckets)
{
	BucketReader reader = {map, buckets};
	const char *at = map->time_sql;

	query_each(psprintf("SELECT pg_catalog.min(%s), pg_catalog.max(%s) FROM %s WHERE %s"
						" GROUP BY (%s)::pg_catalog.date ORDER BY 1",
						at, at, map->source->parts[part].from, where, at),
			   read_day, &reader);
}

/*
 * Joins the dumps of the source's parts. One is incomplete if a part that delivered earlier lacks
 * it. "first_dumps" says when each part first delivered, and may be NULL if there is only one.
 */
DumpArray
dumps_combine(const ColumnMap *map, const Instant *first_dumps, const DumpArray *parts)
{
	int nparts = map->source->nparts;
	DumpArray all = {0};

	if (nparts == 1)
		return parts[0];
	for (const DumpArray *part = parts; part < parts + nparts; part++)
	{
		for (int i = 0; i < part->count; i++)
			dumps_note(&all, map->calendar, part->dumps[i].at);
	}

	for (int part = 0; part < nparts; part++)
	{
		Instant oldest = first_dumps[part];

		for (int i = 0; i < all.count; i++)
		{
			TimeRange bucket = all.dumps[i].bucket;
			int own = dump_position(&parts[part], bucket.start);

			if (oldest < bucket.end &&
				(own == parts[part].count || parts[part].dumps[own].at >= bucket.end))
				all.dumps[i].is_complete = false;
		}
	}
	return all;
}

static void
read_dump_instant(void *arg, TupleTableSlot *slot)
{
	DumpReader *reader = arg;
	Instant at = slot->tts_isnull[0]
					 ? INSTANT_MIN
					 : instant_from_datum(reader->calendar->type, slot->tts_values[0]);

	if (!TIMESTAMP_NOT_FINITE(at))
		dumps_note(reader->found, reader->calendar, at);
}

/* The dumps in some ranges, for each part of the source. */
DumpArray *
source_find_deliveries(const ColumnMap *map, const RangeSet *ranges)
{
	DumpArray *parts = palloc0(map->source->nparts * sizeof(DumpArray));

	for (int i = 0; i < map->source->nparts; i++)
		query_each(psprintf("SELECT %s FROM %s WHERE %s GROUP BY 1 ORDER BY 1", map->time_sql,
							map->source->parts[i].from, time_condition(map, ranges)),
				   read_dump_instant, &(DumpReader){map->calendar, &parts[i]});
	return parts;
}

/* The latest among the oldest rows of the source's parts, or INSTANT_MIN if it has no row. */
Instant
source_latest_start(const ColumnMap *map)
{
	Instant start = INSTANT_MIN;

	for (int part = 0; part < map->source->nparts; part++)
	{
		Instant oldest = source_oldest(map, part, "true");

		if (oldest != INSTANT_MAX)
			start = Max(start, oldest);
	}
	return start;
}
