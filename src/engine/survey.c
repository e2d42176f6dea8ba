/*
 * survey.c
 *	  Questions about the source as a whole, which no key_filter narrows.
 *
 * Most are a min() or max() of updated_at, which an index on it answers at once.
 */
#include "postgres.h"

#include "citus/citus.h"
#include "engine/scan.h"
#include "engine/strategies.h"
#include "engine/survey.h"
#include "util/query.h"

typedef struct BucketReader
{
	const Layout *layout;
	RangeSet *buckets;
} BucketReader;

/* The dumps of one part of the source. */
typedef struct DumpReader
{
	Calendar *calendar;
	DumpArray *found;
} DumpReader;

bool
survey_exists(const Layout *layout, int part, const char *where)
{
	const SourcePart *source = &layout->source->parts[part];

	/* Citus would fetch all rows before it returned the first. */
	return query_exists(psprintf("SELECT FROM %s WHERE %s%s", source->from, where,
								 citus_is_distributed(source->relid) ? " LIMIT 1" : ""));
}

/* The min or max of an expression, cast to a type. */
static Instant
aggregate(const Layout *layout, int part, const char *function, const Expression *value,
		  const char *cast, Oid type, const char *where)
{
	Datum result;

	if (query_value(psprintf("SELECT pg_catalog.%s(%s)::%s FROM %s WHERE %s", function, value->sql,
							 cast, layout->source->parts[part].from, where),
					&result))
		return instant_from_datum(type, result);
	return strcmp(function, "min") == 0 ? INSTANT_MAX : INSTANT_MIN;
}

static Instant
aggregate_time(const Layout *layout, int part, const char *function, const char *where)
{
	const RoleColumn *valid_from = &layout->role[ROLE_VALID_FROM];

	return aggregate(layout, part, function, layout->source->updated_at,
					 type_sql(valid_from->type, valid_from->typmod), valid_from->type, where);
}

/* INSTANT_MAX if there is no row. */
Instant
survey_oldest(const Layout *layout, int part, const char *where)
{
	return aggregate_time(layout, part, "min", where);
}

/* INSTANT_MIN if there is no row. */
static Instant
survey_newest(const Layout *layout, int part, const char *where)
{
	return aggregate_time(layout, part, "max", where);
}

/* The oldest and the newest instant in all parts. Both are included. */
TimeRange
survey_span(const Layout *layout, const char *where)
{
	TimeRange span = {INSTANT_MAX, INSTANT_MIN};

	for (int part = 0; part < layout->source->nparts; part++)
	{
		Instant oldest = survey_oldest(layout, part, where);
		Instant newest = survey_newest(layout, part, where);

		span = (TimeRange){Min(span.start, oldest), Max(span.end, newest)};
	}
	return span;
}

static char *
compare_sql(const Layout *layout, const Expression *value, const char *comparison,
			TimestampTz bound)
{
	pg_tz *zone = layout->def->zone;
	Instant at = instant_convert(bound, TIMESTAMPTZOID, value->type, zone);

	if (comparison[0] == '>' && value->type != TIMESTAMPTZOID)
		at = zone_earliest_local(zone, bound);
	return psprintf("%s OPERATOR(pg_catalog.%s) %s", value->sql, comparison,
					instant_sql(value->type, at));
}

/* Compares a row's loaded_at with an instant. Where that is NULL, updated_at stands in. */
char *
loaded_condition(const Layout *layout, const char *comparison, TimestampTz bound)
{
	const Source *source = layout->source;
	char *updated = compare_sql(layout, source->updated_at, comparison, bound);

	if (source->loaded_at == NULL)
		return updated;
	return psprintf("(%s OR (%s IS NULL AND %s))",
					compare_sql(layout, source->loaded_at, comparison, bound),
					source->loaded_at->sql, updated);
}

/* In UTC, and not later than the clock. INSTANT_MIN if there is no such row. */
TimestampTz
survey_newest_load(const Layout *layout, int part, TimestampTz clock)
{
	const Source *source = layout->source;
	const Expression *value = source->loaded_at ? source->loaded_at : source->updated_at;
	Instant newest = aggregate(layout, part, "max", value, type_sql(value->type, -1), value->type,
							   compare_sql(layout, value, "<=", clock));

	return instant_convert(newest, value->type, TIMESTAMPTZOID, layout->def->zone);
}

static void
read_day(void *arg, TupleTableSlot *slot)
{
	BucketReader *reader = arg;
	Calendar *calendar = reader->layout->calendar;

	/* Rows without a proper time go into the earliest or the latest range, whose scan refuses them.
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
survey_buckets(const Layout *layout, int part, const char *where, RangeSet *buckets)
{
	BucketReader reader = {layout, buckets};
	const char *at = layout->time_sql;

	query_each(psprintf("SELECT pg_catalog.min(%s), pg_catalog.max(%s) FROM %s WHERE %s"
						" GROUP BY (%s)::pg_catalog.date ORDER BY 1",
						at, at, layout->source->parts[part].from, where, at),
			   read_day, &reader);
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

DumpArray
survey_dumps(const Layout *layout, const RangeSet *ranges)
{
	DumpArray *parts = palloc0(layout->source->nparts * sizeof(DumpArray));

	for (int i = 0; i < layout->source->nparts; i++)
		query_each(psprintf("SELECT %s FROM %s WHERE %s GROUP BY 1 ORDER BY 1", layout->time_sql,
							layout->source->parts[i].from, time_condition(layout, ranges)),
				   read_dump_instant, &(DumpReader){layout->calendar, &parts[i]});
	return dumps_combine(layout, parts);
}

SourceExtent
survey_extent(const Layout *layout, const RangeSet *ranges)
{
	SourceExtent extent = {false, INSTANT_MIN};

	for (int part = 0; part < layout->source->nparts; part++)
	{
		Instant oldest =
			reads_current_state(layout->def) ? INSTANT_MAX : survey_oldest(layout, part, "true");

		if (oldest != INSTANT_MAX)
			extent.starts = Max(extent.starts, oldest);
		extent.has_rows =
			extent.has_rows || survey_exists(layout, part, time_condition(layout, ranges));
	}
	return extent;
}
