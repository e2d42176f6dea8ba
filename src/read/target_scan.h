/*
 * target_scan.h
 *	  Reads the target's rows in a window of time, into a grouper.
 */
#ifndef SCD2_TARGET_SCAN_H
#define SCD2_TARGET_SCAN_H

#include "read/sieve.h"

extern bool scan_target(const ColumnMap *map, TimeRange window, const char *key_filter,
						const Sieve *sieve, Grouper *grouper);
extern void decline_target_scan(Grouper *grouper);
extern bool target_has_rows(Oid target);

#endif
