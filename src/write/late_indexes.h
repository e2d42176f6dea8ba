/*
 * late_indexes.h
 *	  Fills an empty target's indexes after its first load.
 */
#ifndef SCD2_LATE_INDEXES_H
#define SCD2_LATE_INDEXES_H

#include "nodes/execnodes.h"

/* What the indexes of one table still lack. */
typedef struct LateIndexes
{
	Oid table;
	List *indexes; /* Oids */
	int64 rows;
} LateIndexes;

extern bool late_indexes_are_possible(Oid target);
extern LateIndexes *late_indexes_postpone(ResultRelInfo *info);
extern void late_indexes_fill(Oid target, List *tables, CommandId command);

#endif
