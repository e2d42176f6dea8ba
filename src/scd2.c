/*
 * scd2.c
 *	  The module's entry point. docs/architecture.md is the map of the code.
 */
#include "postgres.h"

#include "backend/backend.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void); /* NOLINT: the server looks for this name */

/* Called when the library is loaded. */
void
_PG_init(void)
{
	backends_init();
}
