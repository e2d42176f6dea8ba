/*
 * hypertable.h
 *	  What scd2 must know of TimescaleDB's hypertables.
 */
#ifndef SCD2_HYPERTABLE_H
#define SCD2_HYPERTABLE_H

#include "nodes/pg_list.h"

/* TimescaleDB's error for a unique index that lacks a partitioning column. */
#define ERRCODE_HYPERTABLE_INDEX MAKE_SQLSTATE('T', 'S', '1', '0', '3')

extern bool relation_is_hypertable(Oid relid);
extern void refuse_compressed_chunks(Oid target, List *scanned);

#endif
