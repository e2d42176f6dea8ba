/*
 * scopes.h
 *	  delete_scope: for which values of some key columns the source has rows, and when.
 */
#ifndef SCD2_SCOPES_H
#define SCD2_SCOPES_H

#include "rows/row.h"

typedef struct Scopes Scopes;

extern Scopes *scopes_read(const ColumnMap *map, Calendar *buckets, const RangeSet *ranges);
extern const RangeSet *scopes_find(const Scopes *scopes, const PackedKey *key);
extern int64 count_live_keys(const ColumnMap *map);

#endif
