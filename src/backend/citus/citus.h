/*
 * citus.h
 *	  What backend.c knows of Citus.
 *
 * Nothing here links to Citus or needs its headers. Without it, no table is distributed.
 */
#ifndef SCD2_CITUS_H
#define SCD2_CITUS_H

#include "backend/backend.h"
#include "base/query.h"

extern const Backend citus_backend;
extern const RemoteTables citus_remote_tables;

extern bool citus_is_distributed(Oid relid);
extern void citus_refuse(Oid target, const char *what);
extern void citus_distribute(Oid target, const Source *source);
extern void citus_check_tables(const Definition *def, const Source *source, Oid target);

#endif
