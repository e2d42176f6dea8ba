/*
 * define.h
 *	  scd2.define and scd2.forget.
 */
#ifndef SCD2_DEFINE_H
#define SCD2_DEFINE_H

#include "catalog/catalog.h"
#include "definition/source.h"

/* define.c */
extern Oid define_target(const char *name, Jsonb *given, bool force, Jsonb *session);
extern void forget_target(Oid relid);

/* restate.c */
extern void restate_rows(const CatalogEntry *entry, const Source *source, bool force);

#endif
