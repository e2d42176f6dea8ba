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
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

static bool
snapshot_shows(Form_pg_class now, Snapshot snapshot)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(now->oid));
	scan = systable_beginscan(classes, ClassOidIndexId, true, snapshot, 1, &key);
	/* If this transaction changed the row after another did, there are two. */
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class then = (Form_pg_class) GETSTRUCT(tuple);

		found = then->relfilenode == now->relfilenode &&
				strcmp(NameStr(then->relname), NameStr(now->relname)) == 0;
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return found;
}

static void
require_same_storage(Oid relid, Snapshot snapshot)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class now;

	if (!HeapTupleIsValid(tuple))
		return;
	now = (Form_pg_class) GETSTRUCT(tuple);
	if ((now->relkind == RELKIND_RELATION || now->relkind == RELKIND_MATVIEW) &&
		!snapshot_shows(now, snapshot))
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
