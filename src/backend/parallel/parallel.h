/*
 * parallel.h
 *	  The backend that divides the first pass of a large job among parallel workers.
 */
#ifndef SCD2_PARALLEL_H
#define SCD2_PARALLEL_H

#include "backend/backend.h"

extern const Backend parallel_backend;

extern Job parallel_job(const Job *job);

#endif
