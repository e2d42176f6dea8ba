/*
 * stored_lookup.h
 *	  Gets each key's stored rows for a pass, by one scan or by a probe for each key.
 */
#ifndef SCD2_STORED_LOOKUP_H
#define SCD2_STORED_LOOKUP_H

#include "chain/chain.h"
#include "read/sieve.h"
#include "read/target_rows.h"

/* How many of a key's stored rows to fetch. */
typedef enum Thoroughness
{
	LOOKUP_QUICK, /* those around a window, less any that a short scan left out */
	LOOKUP_EXACT, /* those around it, as rows_trim() leaves them */
	LOOKUP_WHOLE
} Thoroughness;

typedef struct StoredLookup
{
	const ColumnMap *map;
	const char *key_filter; /* vetted SQL, or NULL */
	bool target_is_empty;
	TargetRows *rows;
	TargetRows *all_rows; /* for probes in every partition, if chains may need that; or NULL */

	/* What the strategy needs. */
	bool of_all_keys;	 /* keys take part even without a source row */
	bool of_the_present; /* the open rows, and others only for the keys that change */

	/* For the pass at hand. */
	Sieve *sieve; /* or NULL */
	TimeRange window;
	bool has_index;
	bool probes;		 /* in place of a scan */
	bool scan_was_short; /* it left out rows that a probe must add for keys that change */
} StoredLookup;

extern StoredLookup stored_lookup_open(const ColumnMap *map, const char *key_filter,
									   bool target_is_empty, bool of_all_keys);
extern void stored_lookup_close(StoredLookup *lookup);
extern void stored_lookup_sieve(StoredLookup *lookup, Grouper *grouper);
extern void stored_lookup_begin(StoredLookup *lookup, TimeRange window, int64 deferred,
								Grouper *grouper);
extern StoredRows stored_lookup(StoredLookup *lookup, const KeyGroup *group, TimeRange window,
								Thoroughness thoroughness);

#endif
