/*
 * range_values.h
 *	  Ranges of instants in UTC as values of the catalog's columns.
 */
#ifndef SCD2_RANGE_VALUES_H
#define SCD2_RANGE_VALUES_H

#include "base/ranges.h"

extern Datum range_value(TimeRange range);
extern Datum multirange_value(const RangeSet *set);
extern RangeSet *ranges_from_range(Datum value);
extern RangeSet *ranges_from_multirange(Datum value);

#endif
