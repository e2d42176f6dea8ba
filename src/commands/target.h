/*
 * target.h
 *	  Opening a target that has a definition.
 */
#ifndef SCD2_TARGET_H
#define SCD2_TARGET_H

#include "backend/backend.h"
#include "catalog/catalog.h"
#include "definition/rights.h"

/* A target that is locked, and its definition. */
typedef struct Target
{
	CatalogEntry *entry;
	Oid owner;
	const Backend *backend;
} Target;

extern Target target_of_entry(CatalogEntry *entry, bool for_writing);
extern Target target_open(Oid relid, bool for_writing);
extern Caller become_target_owner(Target target);

#endif
