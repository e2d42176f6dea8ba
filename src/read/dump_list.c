/*
 * dump_list.c
 *	  The dumps that a source holds: the buckets in which it has rows.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "read/dump_list.h"

/* The position of the first dump that ends after an instant. */
int
dump_position(const DumpArray *dumps, Instant at)
{
	int low = 0;
	int high = dumps->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (dumps->dumps[middle].bucket.end <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Notes that there is a row at an instant. */
void
dumps_note(DumpArray *dumps, Calendar *calendar, Instant at)
{
	int position = dump_position(dumps, at);

	if (position < dumps->count && dumps->dumps[position].bucket.start <= at)
	{
		dumps->dumps[position].at = Max(dumps->dumps[position].at, at);
		return;
	}
	if (dumps->count == dumps->capacity)
	{
		dumps->capacity = Max(dumps->capacity * 2, 16);
		dumps->dumps = dumps->dumps ? repalloc(dumps->dumps, dumps->capacity * sizeof(Dump))
									: palloc(dumps->capacity * sizeof(Dump));
	}
	memmove(&dumps->dumps[position + 1], &dumps->dumps[position],
			(dumps->count++ - position) * sizeof(Dump));
	dumps->dumps[position] = (Dump){bucket_of(calendar, at), at, true};
}

/* The dumps that lie in some ranges. */
DumpArray
dumps_within(const DumpArray *dumps, const RangeSet *ranges)
{
	DumpArray within = {palloc((dumps->count + 1) * sizeof(Dump)), 0};

	for (int i = 0; i < dumps->count; i++)
	{
		if (ranges_find(ranges, dumps->dumps[i].at) != NULL)
			within.dumps[within.count++] = dumps->dumps[i];
	}
	return within;
}
