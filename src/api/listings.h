/*
 * listings.h
 *	  The Listers behind scd2.snapshot_range, scd2.diff and scd2.verify, which shards run too.
 */
#ifndef SCD2_LISTINGS_H
#define SCD2_LISTINGS_H

#include "engine/engine.h"
#include "nodes/execnodes.h"

/* Adds rows to a result that is ready for them. */
typedef void (*Lister)(const Job *job, ReturnSetInfo *result);

/* preview.c */
extern void list_versions(const Job *job, ReturnSetInfo *result);
extern void list_changes(const Job *job, ReturnSetInfo *result);

/* verify.c */
extern void list_differences(const Job *job, ReturnSetInfo *result);
extern void list_problems(const Job *job, ReturnSetInfo *result);

#endif
