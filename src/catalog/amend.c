/*
 * amend.c
 *	  What a target's owner may write into the catalog, other than by a definition or a run.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/query.h"
#include "catalog/amend.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "definition/rights.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#define KEPT_FAILURES 1000

/* A failed audit has run, and so has a duration. scd2.status tells the two apart by that. */
#define IS_FAILURE "status = 'failed' AND duration = '0'"

/* The catalog is then read back, so that no change stays that a run could not read. */
static void
change_catalog(Oid target, const char *sql)
{
	Oid table = get_relname_relid("targets", get_namespace_oid("scd2", false));
	Caller caller = become_role(relation_owner(table));

	/* Under SERIALIZABLE, a scan of the whole table would set different targets at odds. */
	setting_override("enable_seqscan", "off");
	setting_override("jit", "off");
	query_push_snapshot();
	query_command(sql);
	(void) catalog_read(target);
	PopActiveSnapshot();
	restore_caller(caller);
}

/* Replaces these members of the options and the state. The transaction must have the turn. */
void
catalog_amend(Oid target, Jsonb *options, Jsonb *state)
{
	change_catalog(target, psprintf("UPDATE scd2.targets SET options = options || %s,"
									" state = state || %s WHERE target = '%u'::regclass",
									quote_literal_cstr(json_text(options)),
									quote_literal_cstr(json_text(state)), target));
}

/*
 * Adds a row to scd2.runs for a merge that was rolled back. Only failures make room for it, so the
 * latest run stays known however long a target fails.
 */
void
catalog_record_failure(Oid target)
{
	change_catalog(
		target,
		psprintf(
			"WITH old AS (DELETE FROM scd2.runs WHERE (target, run_id) IN"
			" (SELECT target, run_id FROM scd2.runs WHERE target = '%u'::regclass"
			" AND " IS_FAILURE " ORDER BY run_id DESC OFFSET %d))"
			" INSERT INTO scd2.runs (target, status, rows_read, inserted, updated, deleted,"
			" started_at, duration, run_by, note) VALUES ('%u', 'failed', 0, 0, 0, 0,"
			" clock_timestamp(), '0', session_user, nullif(current_setting('scd2.note', true), ''))",
			target, KEPT_FAILURES - 1, target));
}
