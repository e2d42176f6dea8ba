/*
 * foreign_keys.h
 *	  The foreign keys that lead to a target, or from it.
 */
#ifndef SCD2_FOREIGN_KEYS_H
#define SCD2_FOREIGN_KEYS_H

#include "changes/changes.h"
#include "utils/snapshot.h"

extern bool has_period_reference(Oid target);
extern void rethrow_with_version(Changes *changes, const Snapshot *snapshots);

#endif
