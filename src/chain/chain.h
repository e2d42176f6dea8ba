/*
 * chain.h
 *	  From one key's events and stored versions to its new chain, and to the writes that it needs.
 */
#ifndef SCD2_CHAIN_H
#define SCD2_CHAIN_H

#include "base/memory.h"
#include "rows/row.h"

/* What the source says about a key in one bucket. */
typedef struct Event
{
	Instant at;
	TimeRange bucket;
	Row *row;	   /* may be NULL for a deletion */
	RowArray rows; /* of the bucket, as far as they were kept */
	Row *rival;	   /* a row that ties with it and differs, if that is an error */
	bool is_deletion;
	bool is_complete; /* from a dump, which beats whatever is stored */

	bool deletes_anew; /* set by chain_build(): ends a version, and is not stored yet */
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
	Instant horizon;		 /* no run has folded an event from here on */
} ChainRules;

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
	Instant from;
	Instant until;
	Row *row;	 /* its values; a marker has those of the version before it */
	Row *kept;	 /* the stored row that has its departed columns, or NULL */
	Row *stored; /* the stored row whose place it takes, or NULL */
	bool is_marker;
	ChangeKind change; /* set by chain_compare() */
} Version;

typedef struct Chain
{
	Version *versions;
	int count;
	RowArray stored;
	bool has_source_rows;
	MemoryContext scratch; /* for one call of a ChangeCallback */

	bool needs_more; /* the result depends on source rows that were not read */
	Row *lost;		 /* the row of the oldest stored event that is pruned with no successor */
	Instant lost_at;
	const Event *tie;	 /* the first winner that has a rival */
	const Event *eraser; /* the first deletion that takes the place of a version, at its instant */
} Chain;

/*
 * "version" is NULL for CHANGE_DELETE, and "stored" for CHANGE_INSERT. It runs in a context that is
 * reset afterwards, so it may unpack no rows but theirs.
 */
typedef void (*ChangeCallback)(void *arg, ChangeKind kind, const Version *version, Row *stored);

/* winners.c */
extern EventArray winners_pick(const ColumnMap *map, Calendar *buckets, RowArray *source);
extern void winners_refuse_tie(const ColumnMap *map, const Event *event);
extern void refuse_beyond_current(const ColumnMap *map, const char *key, Instant at);

/* chain.c */
extern void chain_build(const ChainRules *rules, EventArray source, RowArray stored, Chain *chain);

/* diff.c */
extern bool chain_compare(const ColumnMap *map, Chain *chain);
extern void chain_versions(const Chain *chain, ChangeCallback callback, void *arg);
extern void chain_changes(const Chain *chain, ChangeCallback callback, void *arg);

#endif
