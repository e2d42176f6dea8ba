/*
 * digests.h
 *	  The source's rows, summed up by day.
 */
#ifndef SCD2_DIGESTS_H
#define SCD2_DIGESTS_H

#include "definition/column_map.h"
#include "executor/tuptable.h"
#include "slices/row_hash.h"

/* Some rows of one day. Instants are on the map's clock. */
typedef struct Digest
{
	TimeRange day;
	Instant first; /* the times of the oldest and the newest row */
	Instant last;
	int64 rows;
	uint64 sum; /* of their hashes */
} Digest;

/* In the order of their days. */
typedef struct Digests
{
	Digest *days;
	int count;
	int capacity;
	int latest;			/* the position that was last asked for */
	int64 without_time; /* rows whose time is NULL */
	int64 infinite;
} Digests;

/* How the rows of a source are read and hashed. */
typedef struct DigestScan
{
	const ColumnMap *map;
	Calendar *days;
	List *names; /* of the hashed values */
	List *items; /* their SQL, and then that of the time unless it is one of them */
	int time_column;
	const char *where;
	RowHasher *hasher; /* NULL before the first row */
} DigestScan;

/* digests.c */
extern Calendar *calendar_of_days(const ColumnMap *map);
extern const Digest *digests_find(const Digests *digests, Instant at);
extern void digests_add(Digests *digests, const Digest *more);
extern DigestScan digest_scan_of(const ColumnMap *map, const RangeSet *ranges, bool with_nulls);
extern char *digest_scan_sql(const DigestScan *scan, const char *from);
extern void digest_row(DigestScan *scan, TupleTableSlot *slot, Digests *digests);
extern void digest_relation(DigestScan *scan, const char *from, Digests *digests);
extern Digests digest_part(DigestScan *scan, int part);

/* page_digests.c */
extern bool digest_changed_pages(DigestScan *scan, bool may_write, Digests *digests);

/* source_shape.c */
extern bool source_can_drift(const ColumnMap *map);
extern bool query_goes_by_row(const char *sql);

#endif
