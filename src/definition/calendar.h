/*
 * calendar.h
 *	  Instants, time zones and buckets.
 */
#ifndef SCD2_CALENDAR_H
#define SCD2_CALENDAR_H

#include "base/ranges.h"
#include "catalog/pg_type_d.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"

typedef enum Grain
{
	GRAIN_NONE,
	GRAIN_MINUTE,
	GRAIN_HOUR,
	GRAIN_DAY,
	GRAIN_WEEK,
	GRAIN_MONTH,
	GRAIN_QUARTER,
	GRAIN_YEAR,
	GRAIN_ALL /* one bucket for all time; users cannot choose it */
} Grain;

#define CALENDAR_CACHE_SIZE 512

/*
 * With type timestamptz, instants are in UTC. With timestamp and date they stay on the local
 * clock, since converting them would merge or reorder values around a change of offset.
 */
typedef struct Calendar
{
	Oid type;
	Grain grain;
	pg_tz *zone;
	TimeRange latest; /* the bucket last asked for */
	TimeRange cache[CALENDAR_CACHE_SIZE];
} Calendar;

extern const char *const grain_names[];

extern Grain grain_parse(const char *name);
extern pg_tz *zone_parse(const char *name);
extern bool zone_is_utc(pg_tz *zone);
extern Instant instant_add(Instant at, int64 microseconds);
extern Timestamp zone_earliest_local(pg_tz *zone, TimestampTz at);
extern Calendar *calendar_create(Oid type, Grain grain, pg_tz *zone);
extern TimeRange calendar_find_bucket(Calendar *calendar, Instant at);
extern TimeRange calendar_widen(Calendar *calendar, Instant start, Instant end);
extern TimestampTz calendar_to_utc(const Calendar *calendar, Instant at);
extern Instant calendar_from_utc(const Calendar *calendar, TimestampTz at);
extern Instant instant_convert(Instant at, Oid from, Oid to, pg_tz *zone);
extern Datum instant_to_datum(Oid type, Instant at);
extern char *instant_text(Oid type, Instant at);
extern char *instant_iso(Oid type, Instant at);
extern char *instant_sql(Oid type, Instant at);
extern void instant_require_unambiguous(const char *text, const char *name);
extern Instant instant_parse(const char *text, Oid type, pg_tz *zone, const char *name);
extern Instant calendar_parse_bound(const Calendar *calendar, const char *text, const char *name);

static inline bool
is_time_type(Oid type)
{
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID;
}

static inline Instant
instant_from_datum(Oid type, Datum value)
{
	if (type == DATEOID)
		return date2timestamp_opt_overflow(DatumGetDateADT(value), NULL);
	return DatumGetTimestamp(value);
}

/* The bucket that holds an instant. */
static inline TimeRange
bucket_of(Calendar *calendar, Instant at)
{
	if (likely(at >= calendar->latest.start && at < calendar->latest.end))
		return calendar->latest;
	return calendar_find_bucket(calendar, at);
}

#endif
