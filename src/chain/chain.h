/*
 * chain.h
 *	  From one key's events and stored versions to its new chain, and to the writes that it needs.
 */
#ifndef SCD2_CHAIN_H
#define SCD2_CHAIN_H

#include "base/memory.h"
#include "rows/row.h"

typedef enum EventFate
{
	EVENT_PASSED,  /* outside the merged ranges, and of no effect on the chain */
	EVENT_APPLIED, /* it may have folded */
	EVENT_BEATEN   /* by a stored event of its bucket */
} EventFate;

/* What the source says about a key in one bucket. */
typedef struct Event
{
	Instant at;
	TimeRange bucket;
	Row *row;	   /* may be NULL for a deletion */
	RowArray rows; /* of the bucket, as far as they were kept */
	Row *tied;	   /* two rows that tie and differ, if that is an error; otherwise NULL */
	Row *rival;
	bool is_deletion;
	bool is_complete; /* from a dump, which beats whatever is stored */
	bool is_recalled; /* read from the stored rows, so by itself it changes none */

	bool is_filled;	   /* no value of its row is left to inherit */
	bool only_carries; /* it is known to fold, and only brings update_cols and overwrite_cols */

	/* Set by chain_build(). */
	EventFate fate;
	bool deletes_anew;	   /* ends a version, and is not stored yet */
	bool follows_deletion; /* a stored one in its own bucket, so it inherits nothing */
} Event;

typedef struct EventArray
{
	Event *events;
	int count;
} EventArray;

typedef struct ChainRules
{
	const ColumnMap *map;
	const RangeSet *merged;
	const RangeSet *pruned;
	const RangeSet *dumped;	 /* the buckets of complete dumps, where pruning loses nothing */
	const RangeSet *revoked; /* the buckets of dumps that turned out missed: their deletions go */
	const RangeSet *read;	 /* where the source's events are known; includes "merged" */
	Instant merged_until;	 /* no run has folded an event from here on */
	Instant expired_before;	 /* the time before it has expired */
	TimeRange recalled;		 /* the part of that time whose source rows still give values */

	/* Whether a foreign key references the target. It is slow, and seldom asked. May be NULL. */
	bool (*is_referenced)(void *arg);
	void *arg;
} ChainRules;

/* The stored rows that a chain is built on, in time order. */
typedef struct StoredRows
{
	RowArray rows;
	bool is_whole; /* otherwise they are the events' neighbours */
} StoredRows;

/* In the order in which they are written. */
typedef enum ChangeKind
{
	CHANGE_DELETE,
	CHANGE_SHRINK,	/* an earlier valid_to, and nothing else */
	CHANGE_REPLACE, /* another event of the same bucket */
	CHANGE_GROW,	/* a later valid_to, and nothing else */
	CHANGE_INSERT,
	CHANGE_NONE
} ChangeKind;

#define NCHANGE_KINDS CHANGE_NONE

typedef struct Version
{
	Instant from; /* the instant of its event */
	Instant until;
	Row *row;	 /* its values; a marker has those of the version before it */
	Row *kept;	 /* the stored row that has its departed columns, or NULL */
	Row *stored; /* the stored row whose place it takes, or NULL */
	bool is_marker;
	ChangeKind change; /* set by chain_compare() */
	Instant start;	   /* valid_from: before "from" if first_valid_from has moved it */
	int64 number;
	bool moves_up; /* its number grows; set by chain_compare() */
	TimeRange
		revalued; /* after the row that gave it a new carried value: a lost one would beat it */
} Version;

typedef struct Chain
{
	const ColumnMap *map;
	Version *versions;
	int count;
	RowArray stored;
	bool is_whole; /* those are all the stored rows of the key */
	bool has_source_rows;
	const RangeSet *truncations; /* the instants of those that it has met; or NULL */

	bool needs_more;  /* the result depends on source rows that were not read */
	TimeRange needed; /* where, if that is known; otherwise it is somewhere after the ranges */
	bool needs_whole; /* it depends on, or changes, stored rows that were not given */
	Row *lost;		  /* the row of the oldest stored event that is pruned with no successor */
	Instant lost_at;
	const Event *tie;	 /* the first winner that has a rival */
	const Event *eraser; /* the first deletion that takes the place of a version, at its instant */
	const Version *unvalued; /* the first whose update_cols may be those of a later version */
} Chain;

/*
 * "version" is NULL for CHANGE_DELETE, and "stored" for CHANGE_INSERT. It runs in a context that is
 * reset afterwards, so it may unpack no rows but theirs.
 */
typedef void (*ChangeCallback)(void *arg, ChangeKind kind, const Version *version, Row *stored);

/* winners.c */
extern void rows_rank(const ColumnMap *map, Row *rows, int count);
extern bool rows_tie(const ColumnMap *map, Row *a, Row *b, Compared compared);
extern EventArray winners_pick(const ColumnMap *map, Calendar *buckets, RowArray *source);
extern void winners_refuse_tie(const ColumnMap *map, const Event *event);
extern void refuse_beyond_current(const ColumnMap *map, const char *key, Instant at);

/* partial.c */
extern bool event_supplies(const ColumnMap *map, const Event *event, int column, Row **row);
extern bool same_value(const ColumnMap *map, Row *a, Row *b, int column);
extern Row *with_value(const ColumnMap *map, Row *row, Row **own, Row *other, int column);
extern Row *partial_fill(const ColumnMap *map, const Event *event, Row *before, Row *stored,
						 Row *stored_before);

/* chain.c */
extern void chain_build(const ChainRules *rules, EventArray source, RowArray stored, Chain *chain);

/* carry.c */
extern bool chain_require_rows(const ChainRules *rules, Chain *chain, Instant start, Instant end);

/* expired.c */
extern Row *expired_heir(const ChainRules *rules, const Chain *chain);
extern Row *expired_fill(const ChainRules *rules, EventArray events, Chain *chain,
						 const Event *event, Row *row);

/* lost_values.c */
extern void chain_require_values(const ColumnMap *map, const Chain *chain);

/* diff.c */
extern int64 stored_number(const ColumnMap *map, Row *row, int64 otherwise);
extern bool is_renumbered(const ColumnMap *map, const Version *version);
extern void chain_keep_rows(const ColumnMap *map, Chain *chain);
extern bool chain_compare(const ColumnMap *map, Chain *chain);
extern bool chain_has_changes(const Chain *chain);
extern void chain_versions(const Chain *chain, ChangeCallback callback, void *arg);
extern void chain_changes(const Chain *chain, ChangeCallback callback, void *arg);

/* first_start.c */
extern RowArray first_start_restore(const ColumnMap *map, RowArray stored);
extern void first_start_move(const ChainRules *rules, Chain *chain);

/* compute.c */
extern void chain_number(const ColumnMap *map, Chain *chain);
extern bool chain_compute(const ChainRules *rules, EventArray events, StoredRows stored,
						  Chain *chain);
extern void chain_require_room(const ColumnMap *map, const Chain *chain);

#endif
