/*
 * catalog.h
 *	  The extension's own tables: scd2.targets and scd2.runs.
 */
#ifndef SCD2_CATALOG_H
#define SCD2_CATALOG_H

#include "definition/definition.h"
#include "run/state.h"
#include "write/writer.h"

/* A row of scd2.targets. */
typedef struct Entry
{
	Oid target;
	Definition *def; /* NULL for a row that catalog_take_turn() has just made */
	State state;
	Oid journal; /* or InvalidOid */
	int64 turn;
} Entry;

/* A row of scd2.runs. */
typedef struct RunRecord
{
	int64 run_id;
	const RangeSet *ranges; /* in UTC; NULL for current state */
	const char *status;
	int64 rows_read;
	WriteCounts counts;
	TimestampTz started_at;
} RunRecord;

extern Entry *catalog_read(Oid target);
extern Entry *catalog_take_turn(Oid target, bool create);
extern void catalog_save(const Entry *entry);
extern void catalog_forget(Oid target);
extern void catalog_sweep(void);

extern int64 catalog_next_run_id(void);
extern Datum catalog_record_run(const Entry *entry, const RunRecord *run);
extern void catalog_set_run_status(Oid target, int64 run_id, const char *status);

#endif
