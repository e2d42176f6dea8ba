/*
 * target_lock.c
 *	  Locks a target, and checks that it is still one.
 */
#include "postgres.h"

#include "base/snapshot.h"
#include "catalog/pg_class.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_inherits.h"
#include "definition/rights.h"
#include "read/target_lock.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

/* Refuses a relation that is no ordinary or partitioned table. */
void
target_check_kind(Oid target)
{
	char kind = get_rel_relkind(target);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("target \"%s\" is %s", get_rel_name(target),
					   kind == RELKIND_VIEW ? "a view, not a table" : "not an ordinary table"),
				errhint("Drop it, or choose another name for the target."));
}

/* Locks a target and its partitions, and checks that the snapshot can still see their rows. */
void
target_lock(Oid relid, LOCKMODE mode, bool for_writing)
{

	const char *name = get_rel_name(relid);

	/* The table may go, or change hands, during the wait. */
	LockRelationOid(relid, mode);
	require_not_dropped(relid, name);
	if (for_writing)
		require_owner(relid);
	target_check_kind(relid);
	(void) find_all_inheritors(relid, mode, NULL);
	require_visible_rows(list_make1_oid(relid), for_writing);
}
