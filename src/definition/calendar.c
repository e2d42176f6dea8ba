/*
 * calendar.c
 *	  Instants, time zones and buckets.
 *
 * A day runs from the first instant with its local date to the first with the next. date_trunc()
 * does not give that where midnight is skipped or comes twice.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "common/int.h"
#include "definition/calendar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/json.h"

#define UNIX_EPOCH_SECONDS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* A zone's offset at some instant, and its next change. All in microseconds. */
typedef struct Offsets
{
	int64 before;
	TimestampTz change;
	int64 after;
} Offsets;

const char *const grain_names[] = {"none",	"minute",  "hour", "day", "week",
								   "month", "quarter", "year", NULL};

/* The grain of a name, in any case. */
Grain
grain_parse(const char *name)
{
	return (Grain) choice_parse("grain", name, grain_names);
}

/* The zone of a name. A bare offset is refused, since its sign is easily misread. */
pg_tz *
zone_parse(const char *name)
{
	const char *sign = strpbrk(name, "+-0123456789");
	bool is_offset = sign != NULL && strspn(sign, "+-0123456789:. ") == strlen(sign);
	pg_tz *zone;

	/* Names from the time zone database, such as Etc/GMT+2, mean what they say there. */
	if (is_offset && strchr(name, '/') == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time_zone \"%s\" is a bare offset", name),
				errdetail("PostgreSQL would read a positive offset as west of Greenwich."),
				errhint("Use a name from pg_timezone_names, such as Europe/Berlin."));

	zone = pg_tzset(name);
	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time_zone \"%s\" is not known", name),
				errhint("Use a name from pg_timezone_names, such as UTC or Europe/Berlin."));
	return zone;
}

/* Whether a zone's offset is always zero. */
bool
zone_is_utc(pg_tz *zone)
{
	long offset;

	return pg_get_timezone_offset(zone, &offset) && offset == 0;
}

static int64
floor_divide(int64 value, int64 unit)
{
	return value / unit - (value % unit < 0);
}

static Offsets
offsets_at(pg_tz *zone, TimestampTz at)
{
	pg_time_t seconds = floor_divide(at, USECS_PER_SEC) + UNIX_EPOCH_SECONDS;
	pg_time_t change;
	long before;
	long after;
	int dst;
	int found = pg_next_dst_boundary(&seconds, &before, &dst, &change, &after, &dst, zone);

	if (found < 0)
		elog(ERROR, "could not find the offset of time zone \"%s\"", pg_get_timezone_name(zone));
	if (found == 0 || change - UNIX_EPOCH_SECONDS >= END_TIMESTAMP / USECS_PER_SEC)
		return (Offsets){before * USECS_PER_SEC, INSTANT_MAX, before * USECS_PER_SEC};
	return (Offsets){before * USECS_PER_SEC, (change - UNIX_EPOCH_SECONDS) * USECS_PER_SEC,
					 after * USECS_PER_SEC};
}

/* Adds to a finite instant. What leaves the range of timestamps becomes infinite. */
Instant
instant_add(Instant at, int64 microseconds)
{
	if (TIMESTAMP_NOT_FINITE(at))
		return at;
	if (pg_add_s64_overflow(at, microseconds, &at))
		return microseconds < 0 ? INSTANT_MIN : INSTANT_MAX;
	if (!IS_VALID_TIMESTAMP(at))
		return at < 0 ? INSTANT_MIN : INSTANT_MAX;
	return at;
}

static Timestamp
zone_local(pg_tz *zone, TimestampTz at)
{
	return TIMESTAMP_NOT_FINITE(at) ? at : instant_add(at, offsets_at(zone, at).before);
}

/* The first instant at which the local clock shows this time or a later one. */
static TimestampTz
zone_first_instant(pg_tz *zone, Timestamp local)
{
	Offsets offsets;

	if (TIMESTAMP_NOT_FINITE(local))
		return local;
	offsets = offsets_at(zone, local - USECS_PER_DAY);
	if (local - offsets.before < offsets.change)
		return instant_add(local, -offsets.before);
	return Max(instant_add(local, -offsets.after), offsets.change);
}

/* The inverse: local times that the clock skipped belong to the instant of the change. */
Timestamp
zone_earliest_local(pg_tz *zone, TimestampTz at)
{
	return Min(zone_local(zone, at), instant_add(zone_local(zone, instant_add(at, -1)), 1));
}

/* A calendar for instants on the clock of a type. */
Calendar *
calendar_create(Oid type, Grain grain, pg_tz *zone)
{
	Calendar *calendar = palloc0(sizeof(Calendar));

	calendar->type = type;
	calendar->grain = grain;
	calendar->zone = zone;
	return calendar;
}

static Timestamp
midnight_of(int64 day)
{
	if (day < DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE)
		return INSTANT_MIN;
	if (day >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE)
		return INSTANT_MAX;
	return day * USECS_PER_DAY;
}

/* A bucket of a day or more, on the local clock. */
static TimeRange
local_days(Grain grain, Timestamp local)
{
	int64 day = floor_divide(local, USECS_PER_DAY);
	int length = grain == GRAIN_MONTH ? 1 : grain == GRAIN_QUARTER ? 3 : MONTHS_PER_YEAR;
	int year;
	int month;
	int day_of_month;

	if (grain == GRAIN_DAY)
		return (TimeRange){midnight_of(day), midnight_of(day + 1)};
	if (grain == GRAIN_WEEK)
	{
		/* Day 2 is a Monday. */
		day = floor_divide(day - 2, 7) * 7 + 2;
		return (TimeRange){midnight_of(day), midnight_of(day + 7)};
	}

	j2date((int) (day + POSTGRES_EPOCH_JDATE), &year, &month, &day_of_month);
	month = (month - 1) / length * length;
	return (TimeRange){midnight_of(date2j(year, month + 1, 1) - POSTGRES_EPOCH_JDATE),
					   midnight_of(date2j(year + (month + length) / MONTHS_PER_YEAR,
										  (month + length) % MONTHS_PER_YEAR + 1, 1) -
								   POSTGRES_EPOCH_JDATE)};
}

static TimeRange
zoned_days(const Calendar *calendar, TimestampTz at)
{
	Timestamp local = zone_local(calendar->zone, at);

	if (TIMESTAMP_NOT_FINITE(local))
		local = at;
	for (;;)
	{
		TimeRange bucket = local_days(calendar->grain, local);
		TimestampTz end = zone_first_instant(calendar->zone, bucket.end);

		if (at < end)
			return (TimeRange){Min(at, zone_first_instant(calendar->zone, bucket.start)), end};
		/* The clock went back across midnight, so the next bucket has begun. */
		local = bucket.end;
	}
}

/* A minute or an hour. A change of offset by part of one is an edge too, lest buckets overlap. */
static TimeRange
clock_unit(const Calendar *calendar, Instant at, int64 unit)
{
	Offsets offsets = {0, INSTANT_MAX, 0};
	int64 offset;
	Instant start;
	Instant end;
	bool shifts_edges;

	if (calendar->type == TIMESTAMPTZOID)
		offsets = offsets_at(calendar->zone, at - unit);
	shifts_edges = (offsets.after - offsets.before) % unit != 0;
	offset = at < offsets.change ? offsets.before : offsets.after;
	start = floor_divide(at + offset, unit) * unit - offset;
	end = start + unit;

	if (shifts_edges && at >= offsets.change)
		start = Max(start, offsets.change);
	else if (shifts_edges)
		end = Min(end, offsets.change);
	return (TimeRange){instant_add(start, 0), instant_add(end, 0)};
}

/* The slow part of bucket_of(). */
TimeRange
calendar_find_bucket(Calendar *calendar, Instant at)
{
	Grain grain = calendar->grain;
	TimeRange *cached;

	if (grain == GRAIN_ALL)
		return calendar->latest = (TimeRange){INSTANT_MIN, INSTANT_MAX};
	if (at == INSTANT_MAX)
		return (TimeRange){at, at};
	if (at == INSTANT_MIN)
		return (TimeRange){at, MIN_TIMESTAMP};
	if (grain == GRAIN_NONE)
		return (TimeRange){at, instant_add(at, 1)};

	cached = &calendar->cache[(uint64) (at / USECS_PER_DAY) % CALENDAR_CACHE_SIZE];
	if (at < cached->start || at >= cached->end)
	{
		if (grain < GRAIN_DAY)
			*cached =
				clock_unit(calendar, at, grain == GRAIN_HOUR ? USECS_PER_HOUR : USECS_PER_MINUTE);
		else if (calendar->type == TIMESTAMPTZOID)
			*cached = zoned_days(calendar, at);
		else
			*cached = local_days(grain, at);
	}
	return calendar->latest = *cached;
}

/* Moves the bounds of a range outward to bucket edges. */
TimeRange
calendar_widen(Calendar *calendar, Instant start, Instant end)
{
	TimeRange last = bucket_of(calendar, end);

	return (TimeRange){bucket_of(calendar, start).start, last.start == end ? end : last.end};
}

/* Converts from a calendar's clock. A local time that comes twice means the first. */
TimestampTz
calendar_to_utc(const Calendar *calendar, Instant at)
{
	return instant_convert(at, calendar->type, TIMESTAMPTZOID, calendar->zone);
}

/* Converts to a calendar's clock. */
Instant
calendar_from_utc(const Calendar *calendar, TimestampTz at)
{
	return instant_convert(at, TIMESTAMPTZOID, calendar->type, calendar->zone);
}

/* Converts between the clocks of two types. Only instant_to_datum() cuts a time to its date. */
Instant
instant_convert(Instant at, Oid from, Oid to, pg_tz *zone)
{
	if ((from == TIMESTAMPTZOID) == (to == TIMESTAMPTZOID))
		return at;
	return from == TIMESTAMPTZOID ? zone_local(zone, at) : zone_first_instant(zone, at);
}

/* An instant as a value of a time type. For a date, the time of day is cut off. */
Datum
instant_to_datum(Oid type, Instant at)
{
	if (type != DATEOID)
		return TimestampGetDatum(at);
	if (TIMESTAMP_NOT_FINITE(at))
		return DateADTGetDatum(at == INSTANT_MIN ? DATEVAL_NOBEGIN : DATEVAL_NOEND);
	return DateADTGetDatum((DateADT) floor_divide(at, USECS_PER_DAY));
}

/* As the type's output function gives it, under the settings in force. */
char *
instant_text(Oid type, Instant at)
{
	PGFunction output = type == TIMESTAMPTZOID ? timestamptz_out : timestamp_out;

	if (type == DATEOID && (TIMESTAMP_NOT_FINITE(at) || at % USECS_PER_DAY == 0))
		return DatumGetCString(DirectFunctionCall1(date_out, instant_to_datum(type, at)));
	return DatumGetCString(DirectFunctionCall1(output, TimestampGetDatum(at)));
}

/* In ISO 8601, whatever the settings. */
char *
instant_iso(Oid type, Instant at)
{
	const int utc = 0;

	return JsonEncodeDateTime(NULL, instant_to_datum(type, at), type, &utc);
}

/* A literal to compare with values of the type. It needs the ISO DateStyle. */
char *
instant_sql(Oid type, Instant at)
{
	return psprintf("'%s'::pg_catalog.%s", instant_text(type, at),
					type == TIMESTAMPTZOID ? "timestamptz" : "timestamp");
}

/* Returns 0, or the SQLSTATE with which the input function refused the text. */
static int
try_timestamp(PGFunction input, const char *text, Timestamp *result)
{
	MemoryContext context = CurrentMemoryContext;
	volatile int code = 0;

	PG_TRY();
	{
		*result = DatumGetTimestamp(DirectFunctionCall3(
			input, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	}
	PG_CATCH();
	{
		code = geterrcode();
		if (ERRCODE_TO_CATEGORY(code) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	return code;
}

static const char *const year_first_hint =
	"Write it with the year first: '2025-03-01' or '2025-03-01 12:00+01'.";

/* The input functions' own errors do not name the argument, and blame DateStyle. */
static Timestamp
read_timestamp(PGFunction input, const char *text, const char *name)
{
	Timestamp result = 0;
	int code = try_timestamp(input, text, &result);

	if (code != 0)
		ereport(ERROR, errcode(code), errmsg("%s \"%s\" is not a valid date or time", name, text),
				errhint("%s", year_first_hint));
	return result;
}

/* Refuses a value of scd2.instant, such as '03/01/25', whose meaning depends on DateStyle. */
void
instant_require_unambiguous(const char *text, const char *name)
{
	static const char *const other_orders[] = {"ISO, MDY", "ISO, DMY"};
	int nest = NewGUCNestLevel();
	Timestamp expected;

	setting_override("DateStyle", "ISO, YMD");
	expected = read_timestamp(timestamp_in, text, name);
	for (size_t i = 0; i < lengthof(other_orders); i++)
	{
		Timestamp found = 0;

		setting_override("DateStyle", other_orders[i]);
		if (try_timestamp(timestamp_in, text, &found) != 0 || found != expected)
			ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
					errmsg("%s \"%s\" is ambiguous", name, text),
					errdetail("It depends on the order in which year, month and day are read."),
					errhint("%s", year_first_hint));
	}
	AtEOXact_GUC(true, nest);
}

typedef struct Reading
{
	TimestampTz utc;
	Timestamp local; /* ignores any zone that the text names */
	bool is_local;	 /* the two agree */
} Reading;

static Reading
read_instant(const char *text, const char *zone, const char *name)
{
	int nest = NewGUCNestLevel();
	Reading reading;

	setting_override("TimeZone", zone);
	setting_override("DateStyle", "ISO, YMD");
	reading.utc = read_timestamp(timestamptz_in, text, name);
	reading.local = read_timestamp(timestamp_in, text, name);
	reading.is_local = timestamp2timestamptz_opt_overflow(reading.local, NULL) == reading.utc;
	AtEOXact_GUC(true, nest);
	return reading;
}

static Instant
on_clock(Reading reading, Oid type, pg_tz *zone)
{
	if (type != TIMESTAMPTZOID)
		return reading.is_local ? reading.local : zone_earliest_local(zone, reading.utc);
	return reading.is_local && reading.local % USECS_PER_DAY == 0
			   ? zone_first_instant(zone, reading.local)
			   : reading.utc;
}

/* Reads a value of scd2.instant, whatever the session's settings, onto the clock of a type. */
Instant
instant_parse(const char *text, Oid type, pg_tz *zone, const char *name)
{
	return on_clock(read_instant(text, pg_get_timezone_name(zone), name), type, zone);
}

/* The same for a bound, which lies in the day that has begun even if the clock then went back. */
Instant
calendar_parse_bound(const Calendar *calendar, const char *text, const char *name)
{
	Reading reading = read_instant(text, pg_get_timezone_name(calendar->zone), name);
	TimestampTz utc = reading.utc;
	Instant at = on_clock(reading, calendar->type, calendar->zone);
	bool counts_days = calendar->type == DATEOID ||
					   (calendar->type == TIMESTAMPOID && calendar->grain >= GRAIN_DAY);
	Timestamp midnight;
	TimestampTz begun;

	instant_require_unambiguous(text, name);
	if (!counts_days || TIMESTAMP_NOT_FINITE(at))
		return at;
	midnight = local_days(GRAIN_DAY, at - 1).end;
	begun = zone_first_instant(calendar->zone, midnight);

	/* Only a text that names its zone means the same instant in another. */
	if (utc <= begun ||
		utc != read_instant(text, reading.local == utc ? "Etc/GMT-1" : "UTC", name).utc)
		return at;
	return midnight + (utc - begun);
}
