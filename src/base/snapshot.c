/*
 * snapshot.c
 *	  Telling whether a snapshot can still see a table's rows.
 *
 * After TRUNCATE, a rewrite, or a new table in place of an old one, older snapshots see no rows at
 * all. A prune would take that for the truth.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "base/snapshot.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* Whether a snapshot shows a catalog row as it is now, in the columns that "same" compares. */
static bool
snapshot_shows(Snapshot snapshot, Oid catalog_id, Oid index_id, const void *now,
			   bool (*same)(const void *then, const void *now))
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	/* The OID is the first column. */
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(*(const Oid *) now));
	scan = systable_beginscan(catalog, index_id, true, snapshot, 1, &key);

	/* If this transaction changed the row after another did, there are two. */
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
		found = same(GETSTRUCT(tuple), now);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static bool
same_table(const void *a, const void *b)
{
	const FormData_pg_class *then = a;
	const FormData_pg_class *now = b;

	return then->relfilenode == now->relfilenode && then->relnamespace == now->relnamespace &&
		   strcmp(NameStr(then->relname), NameStr(now->relname)) == 0;
}

static bool
same_schema(const void *a, const void *b)
{
	return strcmp(NameStr(((const FormData_pg_namespace *) a)->nspname),
				  NameStr(((const FormData_pg_namespace *) b)->nspname)) == 0;
}

/* Two schemas that trade names swap all their tables. */
static bool
snapshot_shows_schema(Snapshot snapshot, Oid schema)
{
	HeapTuple tuple = SearchSysCacheCopy1(NAMESPACEOID, ObjectIdGetDatum(schema));

	return HeapTupleIsValid(tuple) &&
		   snapshot_shows(snapshot, NamespaceRelationId, NamespaceOidIndexId, GETSTRUCT(tuple),
						  same_schema);
}

static void
require_same_storage(Oid relid, Snapshot snapshot)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class now;

	if (!HeapTupleIsValid(tuple))
		return;
	now = (Form_pg_class) GETSTRUCT(tuple);
	if ((now->relkind == RELKIND_RELATION || now->relkind == RELKIND_PARTITIONED_TABLE ||
		 now->relkind == RELKIND_MATVIEW) &&
		!(snapshot_shows(snapshot, RelationRelationId, ClassOidIndexId, now, same_table) &&
		  snapshot_shows_schema(snapshot, now->relnamespace)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("\"%s\" was truncated, rewritten or replaced after the snapshot was taken",
					   NameStr(now->relname)),
				errdetail("It might look empty."), errhint("Run the transaction again."));
	ReleaseSysCache(tuple);
}

/*
 * The relations and their children must be locked. A call that only reads uses its statement's
 * snapshot, and one that writes takes the newest that the isolation level allows.
 */
void
require_visible_rows(List *relids, bool for_writing)
{
	Snapshot snapshot;
	ListCell *parent;
	ListCell *cell;

	if (for_writing && !IsolationUsesXactSnapshot())
		return;
	if (for_writing)
		CommandCounterIncrement();
	snapshot = RegisterSnapshot(for_writing ? GetTransactionSnapshot() : GetActiveSnapshot());
	foreach(parent, relids)
	{
		foreach(cell, find_all_inheritors(lfirst_oid(parent), NoLock, NULL))
			require_same_storage(lfirst_oid(cell), snapshot);
	}
	UnregisterSnapshot(snapshot);
}
