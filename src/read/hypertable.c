/*
 * hypertable.c
 *	  What scd2 must know of TimescaleDB's hypertables.
 *
 * A hypertable's rows lie in chunks, which are children by inheritance. Until the first INSERT
 * makes one, nothing in PostgreSQL's catalog tells it from a plain table, and no query would see a
 * row that was put into the table itself.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "read/hypertable.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

static bool
field_is(TupleTableSlot *slot, const char *column, const char *value)
{
	AttrNumber attnum = get_attnum(slot->tts_tableOid, column);
	bool is_null = true;
	Datum name = 0;

	if (attnum > 0 && TupleDescAttr(slot->tts_tupleDescriptor, attnum - 1)->atttypid == NAMEOID)
		name = slot_getattr(slot, attnum, &is_null);
	return !is_null && namestrcmp(DatumGetName(name), value) == 0;
}

/* It runs no query, since anyone may have made a schema of that name, with a view in it. */
bool
relation_is_hypertable(Oid relid)
{
	Oid schema = get_namespace_oid("_timescaledb_catalog", true);
	Oid catalog_id = OidIsValid(schema) ? get_relname_relid("hypertable", schema) : InvalidOid;
	const char *own_schema;
	const char *own_name;
	Relation catalog;
	TupleTableSlot *slot;
	TableScanDesc scan;
	bool found = false;

	if (!OidIsValid(catalog_id) || get_rel_relkind(catalog_id) != RELKIND_RELATION)
		return false;

	own_schema = get_namespace_name(get_rel_namespace(relid));
	own_name = get_rel_name(relid);
	catalog = table_open(catalog_id, AccessShareLock);
	slot = table_slot_create(catalog, NULL);

	/* The table may have become one since this transaction's snapshot was taken. */
	scan = table_beginscan(catalog, SnapshotSelf, 0, NULL);
	while (!found && table_scan_getnextslot(scan, ForwardScanDirection, slot))
		found = field_is(slot, "table_name", own_name) && field_is(slot, "schema_name", own_schema);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(catalog, AccessShareLock);
	return found;
}

/*
 * A compressed chunk looks empty from below the executor, and its rows have no place by which to
 * change them. They lie in a table that is no child of the target, and which is among the "scanned"
 * tables of a plan that reads the chunk.
 */
void
refuse_compressed_chunks(Oid target, List *scanned)
{
	if (relation_is_hypertable(target) &&
		list_difference_oid(scanned, find_all_inheritors(target, AccessShareLock, NULL)) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("target \"%s\" has compressed chunks", get_rel_name(target)),
			errdetail("A version can be changed only where it is stored as a row."),
			errhint(
				"Remove the hypertable's compression policy, and call decompress_chunk() on each."));
}
