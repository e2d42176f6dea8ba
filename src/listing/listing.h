/*
 * listing.h
 *	  The sinks that return rows to the caller in place of writing them.
 */
#ifndef SCD2_LISTING_H
#define SCD2_LISTING_H

#include "engine/engine.h"
#include "nodes/execnodes.h"

/* listing.c */
extern void listing_fill(const Job *job, ReturnSetInfo *result);

/* listing_problems.c */
extern void list_differences(const Job *job, ReturnSetInfo *result);
extern void list_problems(const ColumnMap *map, ReturnSetInfo *result);
extern void list_duplicate_ids(const ColumnMap *map, ReturnSetInfo *result);

/* listing_links.c */
extern void list_wrong_links(Oid target, ReturnSetInfo *result);

#endif
