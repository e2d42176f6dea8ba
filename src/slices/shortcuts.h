/*
 * shortcuts.h
 *	  What the shape of a source allows a catch-up to take for granted.
 */
#ifndef SCD2_SHORTCUTS_H
#define SCD2_SHORTCUTS_H

#include "read/digests.h"

/* page_digests.c */
extern List *skippable_tables(const DigestScan *scan);
extern bool digest_changed_pages(DigestScan *scan, bool may_write, Digests *digests);

/* source_shape.c */
extern bool source_can_drift(const ColumnMap *map);
extern bool query_goes_by_row(const char *sql);

#endif
