/*
 * release.c
 *	  Whether the library and the extension's SQL are of one release.
 *
 * A package upgrade replaces the library at once, and each database's SQL only at its ALTER
 * EXTENSION. In between, arguments and tables may not be what the library expects.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "base/release.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc_d.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

static char *
installed_version(Oid extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null;
	char *version;

	ScanKeyInit(&key, Anum_pg_extension_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(extension));
	scan = systable_beginscan(catalog, ExtensionOidIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find extension %u", extension);
	version = TextDatumGetCString(
		heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &is_null));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

/*
 * Refuses a call from the SQL of another release.  It costs two index probes, so nothing is cached.
 */
void
require_matching_sql(FunctionCallInfo fcinfo)
{
	Oid extension = getExtensionOfObject(ProcedureRelationId, fcinfo->flinfo->fn_oid);
	char *version;

	/* A routine that an earlier update left behind is no member. */
	if (!OidIsValid(extension))
		extension = get_extension_oid("scd2", false);
	version = installed_version(extension);
	if (strcmp(version, SCD2_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension scd2 is at version %s in this database, but its library is at %s",
					   version, SCD2_VERSION),
				errhint("Run ALTER EXTENSION scd2 UPDATE. If that is done, connect again."));
}
