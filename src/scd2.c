/*
 * scd2.c
 *	  The module's entry point. docs/architecture.md is the map of the code.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;
