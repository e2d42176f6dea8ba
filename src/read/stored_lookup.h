/*
 * stored_lookup.h
 *	  Gets each key's stored rows for a pass, by one scan or by a probe for each key.
 */
#ifndef SCD2_STORED_LOOKUP_H
#define SCD2_STORED_LOOKUP_H

#include "read/job.h"
#include "read/target_rows.h"

typedef struct StoredLookup
{
	const Job *job;
	TargetRows *rows;

	/* What the strategy needs. */
	bool of_all_keys;	 /* keys take part even without a source row */
	bool of_the_present; /* the open rows, and others only for the keys that change */

	/* For the pass at hand. */
	TimeRange window;
	bool probes;		 /* in place of a scan */
	bool scan_was_short; /* it left out rows that a probe must add for keys that change */
} StoredLookup;

extern void stored_lookup_begin(StoredLookup *lookup, TimeRange window, int64 deferred,
								Grouper *grouper);
extern RowArray stored_lookup_quick(StoredLookup *lookup, const KeyGroup *group, TimeRange window);
extern RowArray stored_lookup_exact(StoredLookup *lookup, const KeyGroup *group, TimeRange window);

#endif
