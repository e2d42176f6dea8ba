/*
 * evidence.h
 *	  Copies of what a run read, defined so that the run can be replayed on them.
 */
#ifndef SCD2_EVIDENCE_H
#define SCD2_EVIDENCE_H

#include "commands/run.h"

typedef struct Evidence
{
	Oid source;
	Oid target;
} Evidence;

extern Evidence evidence_keep(Run *run);

#endif
