/*
 * bulk_choice.c
 *	  Which targets are plain enough to be written below the executor.
 *
 * Only heap tables are, and partitioned tables that consist of them, with no triggers, rules or
 * children by inheritance, and which no extension has taken over. statements.c writes all others.
 * The journal's triggers do not count, since the bulk path does their work. For inserts, neither do
 * those that no insert fires, such as the triggers of a foreign key that points at the target.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "base/query.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "changes/own_columns.h"
#include "miscadmin.h"
#include "optimizer/planner.h"
#include "read/hypertable.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "write/bulk.h"

#define TRIGGER_FOR_TRUNCATE_ONLY(type)                                                            \
	((TRIGGER_TYPE_EVENT_MASK & (type)) == TRIGGER_TYPE_TRUNCATE)

static bool
needs_triggers(Relation table, BulkScope scope)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if (!is_journal_trigger(trigger) && !TRIGGER_FOR_TRUNCATE_ONLY(trigger->tgtype) &&
			(scope == BULK_ALL_CHANGES || TRIGGER_FOR_INSERT(trigger->tgtype)))
			return true;
	}
	return false;
}

static bool
has_journal_triggers(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool found = false;

	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		found |= is_journal_trigger(&table->trigdesc->triggers[i]);
	table_close(table, NoLock);
	return found;
}

/* Asks the catalog first, since there may be thousands of partitions, most of them left alone. */
bool
bulk_table_is_plain(Oid relid, BulkScope scope)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	bool is_simple;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	form = (Form_pg_class) GETSTRUCT(tuple);
	is_simple = form->relkind == RELKIND_PARTITIONED_TABLE ||
				(form->relkind == RELKIND_RELATION && form->relam == HEAP_TABLE_AM_OID &&
				 !form->relhassubclass);
	if (is_simple && (form->relhastriggers || form->relhasrules))
	{
		Relation table = table_open(relid, NoLock);

		is_simple = table->rd_rules == NULL && !needs_triggers(table, scope);
		table_close(table, NoLock);
	}
	ReleaseSysCache(tuple);
	return is_simple;
}

/*
 * Whether an extension puts a node of its own into the plan of an INSERT, to send rows elsewhere.
 */
static bool
inserts_are_diverted(Oid target)
{
	char *sql;
	List *queries;
	const Plan *plan;

	if (planner_hook == NULL && create_upper_paths_hook == NULL)
		return false;
	sql = psprintf("INSERT INTO %s DEFAULT VALUES", relation_sql(target));
	queries = pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, pg_parse_query(sql)), sql,
												 NULL, 0, NULL);
	plan = pg_plan_query(linitial_node(Query, queries), sql, 0, NULL)->planTree;
	return !IsA(plan, ModifyTable) || !IsA(plan->lefttree, Result);
}

/* Whether the bulk path can do to a target all that SQL would. "journal" may be NULL. */
bool
bulk_is_possible(const ColumnMap *map, const Journal *journal, BulkScope scope)
{
	const AclMode needed = ACL_INSERT | ACL_UPDATE | ACL_DELETE;
	ListCell *cell;

	if (journal == NULL && has_journal_triggers(map->target))
		return false;

	/* A partition has its ancestors' bounds and publications to heed. */
	if (get_rel_relispartition(map->target) ||
		pg_class_aclmask(map->target, GetUserId(), needed, ACLMASK_ALL) != needed)
		return false;
	foreach(cell, find_all_inheritors(map->target, RowExclusiveLock, NULL))
	{
		if (!bulk_table_is_plain(lfirst_oid(cell), scope))
			return false;
	}
	return !relation_is_hypertable(map->target) && !inserts_are_diverted(map->target) &&
		   !defaults_may_read_tables(map);
}
