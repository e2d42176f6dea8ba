/*
 * grouper.h
 *	  Brings the source rows and the stored versions of each key together, in bounded memory.
 */
#ifndef SCD2_GROUPER_H
#define SCD2_GROUPER_H

#include "rows/key_bloom.h"
#include "rows/share.h"

typedef struct Grouper Grouper;

/* All that was added for one key. Both arrays are in time order. */
typedef struct KeyGroup
{
	const PackedKey *key;
	RowArray source; /* includes the winner of each bucket, and the rows that tie with it */
	RowArray stored;
	bool is_deferred; /* an earlier pass has left the key to this one */
} KeyGroup;

extern Grouper *grouper_create(const ColumnMap *map, Calendar *buckets);
extern Grouper *grouper_create_shared(const ColumnMap *map, Calendar *buckets, Share *share);
extern Share *grouper_share(const Grouper *grouper);
extern void grouper_add_records(Grouper *grouper, const char *records, size_t size);
extern void grouper_add(Grouper *grouper, const Datum *values, const bool *nulls,
						const PackedRow *header);
extern bool grouper_is_exact(const Grouper *grouper);
extern void grouper_skip_new_keys(Grouper *grouper);
extern void grouper_skip_unchanged(Grouper *grouper);
extern void grouper_keep_keys(Grouper *grouper, const KeyBloom *keys);
extern void grouper_expect(Grouper *grouper, double rows);
extern void grouper_expect_source(Grouper *grouper, double rows);
extern double grouper_key_count(Grouper *grouper);
extern void grouper_finish(Grouper *grouper, bool in_key_order);
extern bool grouper_next(Grouper *grouper, KeyGroup *group);
extern void grouper_destroy(Grouper *grouper);

/* Adds a source row. */
static inline void
grouper_add_source(Grouper *grouper, const Datum *values, const bool *nulls, Instant at,
				   bool is_deletion)
{
	PackedRow header;

	header.at = at;
	header.kind = is_deletion ? ROW_DELETION : ROW_SOURCE;
	grouper_add(grouper, values, nulls, &header);
}

#endif
