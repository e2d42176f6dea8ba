/*
 * range_values.c
 *	  Ranges of instants in UTC as values of the catalog's columns.
 *
 * A range that ends just after an event is shown as ending with it.
 */
#include "postgres.h"

#include "base/compat.h"
#include "catalog/pg_type_d.h"
#include "catalog/range_values.h"
#include "utils/multirangetypes.h"
#include "utils/timestamp.h"

static TypeCacheEntry *
range_type(void)
{
	return lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO);
}

static RangeType *
make_time_range(TypeCacheEntry *type, TimeRange range)
{
	bool includes_end = range.end != INSTANT_MAX && (range.end - 1) % 1000 == 0;
	RangeBound lower = {TimestampTzGetDatum(range.start), .infinite = range.start == INSTANT_MIN,
						.inclusive = range.start != INSTANT_MIN, .lower = true};
	RangeBound upper = {TimestampTzGetDatum(range.end - includes_end),
						.infinite = range.end == INSTANT_MAX, .inclusive = includes_end};

	return compat_range_serialize(type, &lower, &upper);
}

/* A tstzrange. */
Datum
range_value(TimeRange range)
{
	return RangeTypePGetDatum(range.start < range.end ? make_time_range(range_type(), range)
													  : make_empty_range(range_type()));
}

/* A tstzmultirange. */
Datum
multirange_value(const RangeSet *set)
{
	TypeCacheEntry *type = range_type();
	RangeType **ranges = palloc(set->count * sizeof(RangeType *));

	for (int i = 0; i < set->count; i++)
		ranges[i] = make_time_range(type, set->ranges[i]);
	return MultirangeTypePGetDatum(make_multirange(TSTZMULTIRANGEOID, type, set->count, ranges));
}

/* Reads a tstzrange. */
RangeSet *
ranges_from_range(Datum value)
{
	RangeType *range = DatumGetRangeTypeP(value);

	return ranges_from_multirange(
		MultirangeTypePGetDatum(make_multirange(TSTZMULTIRANGEOID, range_type(), 1, &range)));
}

/* Reads what multirange_value() made. */
RangeSet *
ranges_from_multirange(Datum value)
{
	const MultirangeType *multirange = DatumGetMultirangeTypeP(value);
	TypeCacheEntry *type = range_type();
	RangeSet *set = ranges_empty();

	for (uint32 i = 0; i < multirange->rangeCount; i++)
	{
		RangeBound lower;
		RangeBound upper;

		multirange_get_bounds(type, multirange, i, &lower, &upper);
		ranges_add(set, lower.infinite ? INSTANT_MIN : DatumGetTimestampTz(lower.val),
				   upper.infinite ? INSTANT_MAX : DatumGetTimestampTz(upper.val) + upper.inclusive);
	}
	return set;
}
