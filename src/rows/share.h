/*
 * share.h
 *	  A process's part in a pass that several processes make together.
 *
 * Each member reads some of the rows, and owns some of the keys. A grouper that has a share passes
 * its rows to it, and gets back all the rows of the keys that its process owns.
 */
#ifndef SCD2_SHARE_H
#define SCD2_SHARE_H

#include "access/relscan.h"
#include "base/query.h"
#include "rows/row.h"

struct Grouper;

typedef struct Share Share;

struct Share
{
	int members;

	/* Every member is reading every row, so those of the others' keys are simply dropped. */
	bool reads_all;

	/* In memory that all members have, or NULL; see read/sieve.h. */
	struct SieveBoard *board;

	/* Reads this member's rows of one part of the source. "sql" selects those of all members. */
	void (*read_source)(Share *share, struct Grouper *grouper, int part, const char *sql,
						RowCallback callback, void *arg);

	/* Begins a scan of this member's pages of the target, which must be a plain table. */
	TableScanDesc (*scan_target)(Share *share, Relation target);

	/* Sends a row to the grouper of its key's owner. Rows for this one may arrive meanwhile. */
	void (*route)(Share *share, struct Grouper *grouper, const Datum *values, const bool *nulls,
				  const PackedRow *header);

	/*
	 * Waits until each member has called this too, and all rows so far have arrived. Returns what
	 * each member gave as its note, as StringInfos.
	 */
	List *(*meet)(Share *share, struct Grouper *grouper, const void *note, size_t size);

	/* Leaves a key to a later pass, which one process makes alone. */
	void (*defer)(Share *share, const PackedKey *key, TimeRange needed);
};

/* Meets the other members, and returns whether any of them says yes. */
static inline bool
share_any(Share *share, struct Grouper *grouper, bool yes)
{
	ListCell *cell;

	foreach(cell, share->meet(share, grouper, &yes, sizeof(yes)))
		yes |= *(bool *) ((StringInfo) lfirst(cell))->data;
	return yes;
}

#endif
