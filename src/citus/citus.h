/*
 * citus.h
 *	  All that the rest of the extension knows of Citus.
 *
 * Nothing here links to Citus or needs its headers. Without it, no table is distributed.
 */
#ifndef SCD2_CITUS_H
#define SCD2_CITUS_H

#include "api/listings.h"
#include "write/writer.h"

/* tables.c */
extern bool citus_is_distributed(Oid relid);
extern void citus_refuse(Oid target, const char *what);
extern void citus_distribute(Oid target, const Source *source);
extern void citus_check_tables(const Definition *def, const Source *source, Oid target);

/* coordinator.c */
extern void citus_prepare_run(Oid target);
extern void citus_count(const Job *job, Outcome *outcome);
extern WriteCounts citus_write(const Job *job, Outcome *outcome);
extern void citus_list(Lister lister, const Job *job, ReturnSetInfo *result);

/* settings.c */
extern bool citus_share_settings(const PlannedStmt *plan);
extern void citus_unshare_settings(void);

#endif
