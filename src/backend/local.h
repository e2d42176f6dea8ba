/*
 * local.h
 *	  The part of the local backend that others build on.
 */
#ifndef SCD2_LOCAL_H
#define SCD2_LOCAL_H

#include "engine/engine.h"
#include "write/writer.h"

extern WriteCounts write_chains(const Job *job, const Journal *journal, Outcome *outcome,
								JobCounter count);
extern void refuse_nothing(Oid target, const char *what);

#endif
