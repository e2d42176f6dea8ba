/*
 * referenced.c
 *	  Whether other rows can point to a target's versions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "read/referenced.h"

/* Whether a foreign key references a table, or a partition or child of it. No index tells. */
bool
is_referenced(Oid target)
{
	List *tables = find_all_inheritors(target, NoLock, NULL);
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	bool found = false;
	HeapTuple tuple;

	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(tuple);

		found = constraint->contype == CONSTRAINT_FOREIGN &&
				list_member_oid(tables, constraint->confrelid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}
