/*
 * snapshot.h
 *	  Telling whether a snapshot can still see a table's rows.
 */
#ifndef SCD2_SNAPSHOT_H
#define SCD2_SNAPSHOT_H

#include "nodes/pg_list.h"

extern void require_visible_rows(List *relids, bool for_writing);

#endif
