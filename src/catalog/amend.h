/*
 * amend.h
 *	  What a target's owner may write into the catalog, other than by a definition or a run.
 */
#ifndef SCD2_AMEND_H
#define SCD2_AMEND_H

#include "utils/jsonb.h"

extern void catalog_amend(Oid target, Jsonb *options, Jsonb *state);
extern void catalog_record_failure(Oid target);

#endif
