/*
 * catalog.c
 *	  The extension's own tables: scd2.targets and scd2.runs.
 *
 * Each role may read its share, and only this folder writes them, as their owner. Its statements
 * are fixed text with parameters of built-in types, so nothing of a user's runs with those rights.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "base/json.h"
#include "base/query.h"
#include "base/ranges.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class_d.h"
#include "catalog/range_values.h"
#include "definition/rights.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "strategy/strategy.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#define MAX_ARGUMENTS 10
#define MAX_RESULTS 6

/* Every so many turns, all but the newest runs of a target go, or those of its journal. */
#define KEPT_RUNS "1000"
#define TRIM_INTERVAL 100

/* More covered ranges are kept only in the column "covered", which is much cheaper to write. */
#define MAX_RANGES_IN_STATE 32

#define ENTRY_COLUMNS "ctid, options, state, journal, turn, covered"

/* Where a transaction has last written a target's row. */
typedef struct RowPlace
{
	TransactionId xid;
	Oid target;
	ItemPointerData tid;
} RowPlace;

static RowPlace places[16];

typedef struct Statement
{
	int count;
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];

	/* The first row of the result. */
	Datum results[MAX_RESULTS];
	bool result_nulls[MAX_RESULTS];
} Statement;

static void
bind_value(Statement *statement, Oid type, Datum value, bool is_null)
{
	statement->types[statement->count] = type;
	statement->values[statement->count] = value;
	statement->nulls[statement->count++] = is_null ? 'n' : ' ';
}

/* A statement whose $1 is the target. */
static Statement
about(Oid target)
{
	Statement statement = {0};

	bind_value(&statement, REGCLASSOID, ObjectIdGetDatum(target), false);
	return statement;
}

/* Returns whether there was a row. */
static bool
execute(Statement *statement, const char *sql, bool read_only)
{
	Oid table = get_relname_relid("targets", get_namespace_oid("scd2", false));
	Caller caller = become_role(relation_owner(table));
	bool found;
	int result;

	/* Under SERIALIZABLE, a scan of the whole table would set runs on different targets at odds. */
	setting_override("enable_seqscan", "off");
	setting_override("jit", "off");

	SPI_connect();
	result = SPI_execute_with_args(sql, statement->count, statement->types, statement->values,
								   statement->nulls, read_only, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));

	found = SPI_tuptable != NULL && SPI_processed > 0;
	for (int i = 0; found && i < SPI_tuptable->tupdesc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(SPI_tuptable->tupdesc, i);
		Datum value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, i + 1,
									&statement->result_nulls[i]);

		if (!statement->result_nulls[i])
			statement->results[i] = SPI_datumTransfer(value, column->attbyval, column->attlen);
	}
	SPI_finish();
	restore_caller(caller);
	return found;
}

/*
 * Updates a target's row. What it returns must begin with the ctid. The versions that a transaction
 * leaves behind cannot be pruned while it lasts, and the index leads past each of them, so a later
 * update goes straight to where the last one put the row.
 */
static bool
update_target(Statement *statement, const char *assignments, const char *returned)
{
	Oid target = DatumGetObjectId(statement->values[0]);
	RowPlace *place = &places[target % lengthof(places)];
	char *sql = psprintf("UPDATE scd2.targets SET %s WHERE target = $1", assignments);
	bool found = false;

	if (place->target == target && place->xid == GetTopTransactionIdIfAny())
	{
		bind_value(statement, TIDOID, PointerGetDatum(&place->tid), false);
		found = execute(statement,
						psprintf("%s AND ctid = $%d RETURNING %s", sql, statement->count, returned),
						false);
	}
	/* A subtransaction that was rolled back leaves a wrong place. */
	if (!found && !execute(statement, psprintf("%s RETURNING %s", sql, returned), false))
		return false;
	*place = (RowPlace){GetTopTransactionId(), target,
						*(ItemPointer) DatumGetPointer(statement->results[0])};
	return true;
}

/* A NULL statement takes the turn. */
static CatalogEntry *
fetch_entry(Oid target, const char *sql, bool read_only)
{
	Statement statement = about(target);
	CatalogEntry *entry = palloc0(sizeof(CatalogEntry));
	const char *name = get_rel_name(target);
	Jsonb *options;

	if (sql ? !execute(&statement, sql, read_only)
			: !update_target(&statement, "turn = turn + 1", ENTRY_COLUMNS))
	{
		require_not_dropped(target, name);
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("\"%s\" has no definition", get_rel_name(target)),
			errhint("Call scd2.define first. scd2.definitions lists the targets that have one."));
	}

	options = DatumGetJsonbP(statement.results[1]);
	entry->target = target;
	entry->state = state_from_json(DatumGetJsonbP(statement.results[2]));
	if (entry->state.covered->count == 0)
		entry->state.covered = ranges_from_multirange(statement.results[5]);
	entry->links = json_get_object(DatumGetJsonbP(statement.results[2]), "links");
	if (json_names(entry->links) == NIL)
		entry->links = NULL;
	entry->turn = DatumGetInt64(statement.results[4]);
	if (JB_ROOT_COUNT(options) > 0)
	{
		entry->def = definition_from_json(options);
		entry->def->source_is_labelled = entry->state.replay != NULL;
		entry->def->has_links = entry->links != NULL;
	}
	if (!statement.result_nulls[3] && is_journal(DatumGetObjectId(statement.results[3])))
		entry->journal = DatumGetObjectId(statement.results[3]);
	return entry;
}

/* The rule of scd2_engine.may_see(), which the catalog's views follow. */
static bool
may_see(Oid target)
{
	Oid caller = GetUserId();
	Oid owner = relation_owner(target);

	if (member_can_set_role(caller, owner) || has_privs_of_role(caller, owner) ||
		has_privs_of_role(caller, ROLE_PG_MONITOR))
		return true;
	return (pg_class_aclcheck(target, caller, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(target, caller, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK) &&
		   DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
											ObjectIdGetDatum(get_rel_namespace(target)),
											CStringGetTextDatum("USAGE")));
}

/*
 * Reads under the active snapshot, and waits for nobody. Results and errors can quote the
 * definition, so a role from which the views hide it is refused.
 */
CatalogEntry *
catalog_read(Oid target)
{
	if (!may_see(target))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for table %s", get_rel_name(target)),
			errhint("A definition is shown only to roles that may read a column of its target."));
	return fetch_entry(target, "SELECT " ENTRY_COLUMNS " FROM scd2.targets WHERE target = $1",
					   true);
}

/*
 * Waits until the target is this transaction's to work on. An update does what a lock cannot:
 * above READ COMMITTED, it fails the waiter whose snapshot misses the other's work.
 */
CatalogEntry *
catalog_take_turn(Oid target, bool create)
{
	if (create)
		return fetch_entry(target,
						   "INSERT INTO scd2.targets AS t (target) VALUES ($1) ON CONFLICT (target)"
						   " DO UPDATE SET turn = t.turn + 1 RETURNING " ENTRY_COLUMNS,
						   false);
	return fetch_entry(target, NULL, false);
}

/* Writes an entry back. The transaction must have the target's turn. */
void
catalog_save(const CatalogEntry *entry)
{
	TimestampTz high_water = state_high_water(&entry->state);
	Statement statement = about(entry->target);
	State state = entry->state;

	if (state.covered->count > MAX_RANGES_IN_STATE)
		state.covered = ranges_empty();
	bind_value(&statement, JSONBOID, JsonbPGetDatum(definition_to_json(entry->def)), false);
	bind_value(&statement, JSONBOID,
			   JsonbPGetDatum(json_with_object(state_to_json(&state), "links", entry->links)),
			   false);
	bind_value(&statement, REGCLASSOID, ObjectIdGetDatum(entry->journal),
			   !OidIsValid(entry->journal));
	bind_value(&statement, TSTZMULTIRANGEOID, multirange_value(entry->state.covered), false);
	bind_value(&statement, TIMESTAMPTZOID, TimestampTzGetDatum(high_water),
			   high_water == INSTANT_MIN);
	update_target(&statement,
				  "options = $2, state = $3, journal = $4, covered = $5, high_water = $6", "ctid");
}

/* Removes a target's entry and its runs. */
void
catalog_forget(Oid target)
{
	Statement statement = about(target);

	execute(
		&statement,
		"WITH runs AS (DELETE FROM scd2.runs WHERE target = $1) DELETE FROM scd2.targets WHERE target = $1",
		false);
}

/* Removes what is left of tables whose drop the event trigger missed, or had to pass over. */
void
catalog_sweep(void)
{
	Statement statement = {0};

	/* Above READ COMMITTED, reading all rows could fail this transaction or another. */
	if (IsolationUsesXactSnapshot())
		return;
	execute(
		&statement,
		"WITH gone AS (DELETE FROM scd2.targets WHERE target IN (SELECT target FROM scd2.targets t"
		" WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = t.target) FOR UPDATE SKIP LOCKED)"
		" RETURNING target) DELETE FROM scd2.runs WHERE target IN (TABLE gone)",
		false);
}

/* A target's cache of page digests as the active snapshot sees it, or NULL. */
bytea *
catalog_read_pages(Oid target)
{
	Statement statement = about(target);

	if (!execute(&statement, "SELECT digests FROM scd2_engine.page_digests WHERE target = $1",
				 true))
		return NULL;
	return DatumGetByteaPP(statement.results[0]);
}

/* Replaces that cache. The transaction must have the target's turn. */
void
catalog_save_pages(Oid target, StringInfo digests)
{
	Statement statement = about(target);

	bind_value(&statement, BYTEAOID,
			   PointerGetDatum(cstring_to_text_with_len(digests->data, digests->len)), false);
	execute(&statement,
			"INSERT INTO scd2_engine.page_digests VALUES ($1, $2)"
			" ON CONFLICT (target) DO UPDATE SET digests = $2",
			false);
}

/* A number that no run has had. */
int64
catalog_next_run_id(void)
{
	Statement statement = {0};

	execute(&statement, "SELECT nextval('scd2.runs_run_id_seq')", false);
	return DatumGetInt64(statement.results[0]);
}

/* Returns the new row. */
Datum
catalog_record_run(const CatalogEntry *entry, const RunRecord *run)
{
	Statement statement = about(entry->target);

	if (entry->turn % TRIM_INTERVAL == 0)
		execute(
			&statement,
			"DELETE FROM scd2.runs WHERE target = $1 AND run_id <= (SELECT run_id FROM scd2.runs"
			" WHERE target = $1 ORDER BY run_id DESC OFFSET " KEPT_RUNS " LIMIT 1)"
			" AND (inserted + updated + deleted > 0 AND run_id >= (SELECT scd2_engine.first_kept_run($1))) IS NOT TRUE",
			false);

	bind_value(&statement, INT8OID, Int64GetDatum(run->run_id), false);
	bind_value(&statement, TSTZRANGEOID, run->ranges ? range_value(ranges_hull(run->ranges)) : 0,
			   run->ranges == NULL);
	bind_value(&statement, TEXTOID, CStringGetTextDatum(run->status), false);
	bind_value(&statement, INT8OID, Int64GetDatum(run->rows_read), false);
	bind_value(&statement, INT8OID, Int64GetDatum(run->counts.inserted), false);
	bind_value(&statement, INT8OID, Int64GetDatum(run->counts.updated), false);
	bind_value(&statement, INT8OID, Int64GetDatum(run->counts.deleted), false);
	bind_value(&statement, TIMESTAMPTZOID, TimestampTzGetDatum(run->started_at), false);
	bind_value(&statement, TEXTOID, CStringGetTextDatum(run->kind ? run->kind : "merge"), false);
	execute(
		&statement,
		"INSERT INTO scd2.runs AS r (target, run_id, range, status, rows_read, inserted, updated,"
		" deleted, started_at, duration, kind, run_by, note) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9,"
		" clock_timestamp() - $9, $10, session_user,"
		" nullif(current_setting('scd2.note', true), '')) RETURNING r",
		false);
	return statement.results[0];
}

/* Changes the status of a recorded run, if its row is still kept. */
void
catalog_set_run_status(Oid target, int64 run_id, const char *status)
{
	Statement statement = about(target);

	bind_value(&statement, INT8OID, Int64GetDatum(run_id), false);
	bind_value(&statement, TEXTOID, CStringGetTextDatum(status), false);
	execute(&statement, "UPDATE scd2.runs SET status = $3 WHERE target = $1 AND run_id = $2",
			false);
}
