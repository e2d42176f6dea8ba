/*
 * catalog.h
 *	  The extension's own tables: scd2.targets and scd2.runs.
 */
#ifndef SCD2_CATALOG_H
#define SCD2_CATALOG_H

#include "definition/definition.h"
#include "state/state.h"
#include "write/writer.h"

/* A row of scd2.targets. */
typedef struct CatalogEntry
{
	Oid target;
	Definition *def; /* NULL for a row that catalog_take_turn() has just made */
	State state;
	Jsonb *links; /* stored with the state, but no run's to change; or NULL */
	Oid journal;  /* or InvalidOid */
	int64 turn;
} CatalogEntry;

/* A row of scd2.runs. */
typedef struct RunRecord
{
	int64 run_id;
	const char *kind;		/* NULL for a merge */
	const RangeSet *ranges; /* in UTC; NULL for current state */
	const char *status;
	int64 rows_read;
	WriteCounts counts;
	TimestampTz started_at;
} RunRecord;

extern CatalogEntry *catalog_read(Oid target);
extern CatalogEntry *catalog_take_turn(Oid target, bool create);
extern void catalog_save(const CatalogEntry *entry);
extern void catalog_forget(Oid target);
extern void catalog_sweep(void);

extern bytea *catalog_read_pages(Oid target);
extern void catalog_save_pages(Oid target, StringInfo digests);

extern int64 catalog_next_run_id(void);
extern Datum catalog_record_run(const CatalogEntry *entry, const RunRecord *run);
extern void catalog_set_run_status(Oid target, int64 run_id, const char *status);

#endif
