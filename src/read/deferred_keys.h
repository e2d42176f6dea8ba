/*
 * deferred_keys.h
 *	  The keys whose chains need another pass over the source.
 */
#ifndef SCD2_DEFERRED_KEYS_H
#define SCD2_DEFERRED_KEYS_H

#include "rows/grouper.h"

typedef struct DeferredKeys DeferredKeys;

extern DeferredKeys *deferred_keys_create(const ColumnMap *map);
extern void deferred_keys_add(DeferredKeys *deferred, const PackedKey *key, TimeRange needed);
extern TimeRange deferred_keys_needed(const DeferredKeys *deferred);
extern int64 deferred_keys_count(const DeferredKeys *deferred);
extern char *deferred_keys_hand_over(DeferredKeys *deferred, Grouper *grouper);
extern void deferred_keys_destroy(DeferredKeys *deferred);

#endif
