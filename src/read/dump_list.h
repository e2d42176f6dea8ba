/*
 * dump_list.h
 *	  Lists of dumps: the buckets in which a source has rows, or had them.
 */
#ifndef SCD2_DUMP_LIST_H
#define SCD2_DUMP_LIST_H

#include "definition/column_map.h"
#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* What the target says about a key for which the source no longer has a dump's row. */
typedef enum Recall
{
	RECALL_NONE,	/* nothing; or the dump is still there */
	RECALL_EXACT,	/* what the dump held */
	RECALL_GUESS,	/* the same, but there may have been unknown dumps before it */
	RECALL_PARTIAL, /* a source had missed it, so a version may only have outlasted it */
	RECALL_STARTS	/* only that a version which begins in it was there */
} Recall;

typedef struct Dump
{
	TimeRange bucket;
	Instant first;	  /* its earliest instant */
	Instant at;		  /* its latest */
	bool is_complete; /* false if a listed source lacks it */
	Recall recall;
} Dump;

typedef struct DumpArray
{
	Dump *dumps; /* in time order */
	int count;
	int capacity;
} DumpArray;

/* The dumps that speak for some keys. */
typedef struct DumpSeries
{
	const char *label; /* of the source whose keys those are, or NULL for all keys */
	DumpArray dumps;
} DumpSeries;

extern int dump_position(const DumpArray *dumps, Instant at);
extern Dump *dump_at(const DumpArray *dumps, Instant at);
extern Dump *dumps_note(DumpArray *dumps, Calendar *calendar, Instant at);
extern void dumps_note_all(DumpArray *dumps, Calendar *calendar, const DumpArray *more);
extern DumpArray dumps_within(const DumpArray *dumps, const RangeSet *ranges);
extern RangeSet *dumps_buckets(const DumpArray *dumps);
extern DumpSeries *dump_series_create(const char *label, DumpArray dumps);

extern void dump_series_to_json(List *all, StringInfo json);
extern List *dump_series_from_json(Jsonb *json, Calendar *calendar);
extern void deliveries_to_json(const DumpArray *parts, int nparts, StringInfo json);
extern void deliveries_add(DumpArray *parts, int nparts, Calendar *calendar, Jsonb *json);

/*
 * Whether a version says what every dump inside it held. It does not where it may have outlasted a
 * dump that lacked its key.
 */
static inline bool
dumps_can_be_recalled(const ColumnMap *map)
{
	return deletes_missing_keys(map->def) && map->def->option[OPTION_DELETE_SCOPE] == NULL;
}

#endif
