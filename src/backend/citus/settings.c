/*
 * settings.c
 *	  Takes the definition's time zone along with a query that Citus plans.
 *
 * Citus evaluates casts and stable functions on the workers, under their own settings. It forwards
 * SET LOCAL only from a block of statements, and only to workers that are in a transaction block.
 */
#include "postgres.h"

#include "backend/citus/citus.h"
#include "base/query.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"

static const char *const shared_settings[] = {"TimeZone", "DateStyle", "IntervalStyle"};

static void
forward_settings(bool share)
{
	int nest = NewGUCNestLevel();
	StringInfo block = makeStringInfo();

	setting_override("citus.propagate_set_commands", "local");
	appendStringInfoString(block, "BEGIN ");
	/* Making an intermediate result is the cheapest way to have the workers begin such blocks. */
	if (share)
		appendStringInfoString(
			block, "PERFORM pg_catalog.create_intermediate_result('scd2', 'SELECT true');");
	for (size_t i = 0; i < lengthof(shared_settings); i++)
	{
		char *value = pstrdup(GetConfigOption(shared_settings[i], false, false));

		/* With this, the SET LOCAL ends with the nest level on this server. */
		setting_override(shared_settings[i], value);
		appendStringInfo(block, "SET LOCAL %s TO %s;", shared_settings[i],
						 share ? quote_literal_cstr(value) : "DEFAULT");
	}
	appendStringInfoString(block, "END");

	SPI_connect();
	if (SPI_execute(psprintf("DO %s", quote_literal_cstr(block->data)), false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not forward settings to the workers");
	SPI_finish();
	AtEOXact_GUC(true, nest);
}

static void
share_settings(void)
{
	forward_settings(true);
}

/* The caller's transaction may go on to run queries of its own. */
static void
unshare_settings(void)
{
	forward_settings(false);
}

const RemoteTables citus_remote_tables = {citus_is_distributed, share_settings, unshare_settings};
