/*
 * target_lock.h
 *	  Locks a target, and checks that it is still one.
 */
#ifndef SCD2_TARGET_LOCK_H
#define SCD2_TARGET_LOCK_H

#include "storage/lockdefs.h"

extern void target_check_kind(Oid target);
extern void target_lock(Oid relid, LOCKMODE mode, bool for_writing);

#endif
