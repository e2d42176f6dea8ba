/*
 * index.c
 *	  Finding and building the index that leads to a key's versions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_inherits.h"
#include "definition/names.h"
#include "definition/target.h"
#include "util/query.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

/* Columns go by name, since a partition may have them in another order. */
static bool
indexes_column(Relation table, Relation index, int position, const char *name, Oid type,
			   Oid collation)
{
	return index->rd_index->indkey.values[position] == get_attnum(RelationGetRelid(table), name) &&
		   index->rd_opfamily[position] ==
			   lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf &&
		   index->rd_indcollation[position] == collation;
}

/* The planner's tests for a usable index, and then ours. */
static bool
index_serves(const Layout *layout, Relation table, ChainIndex *candidate)
{
	Relation index = candidate->relation;
	Form_pg_index form = index->rd_index;
	Bitmapset *found = NULL;

	if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		form->indnkeyatts <= layout->nkeys || RelationGetIndexPredicate(index) != NIL)
		return false;
	if (form->indcheckxmin &&
		!TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
							   TransactionXmin))
		return false;

	for (int position = 0; position < layout->nkeys; position++)
	{
		for (int i = 0; i < layout->nkeys; i++)
		{
			const Column *column = &layout->columns[i];

			if (indexes_column(table, index, position, column->name, column->type.type,
							   column->type.collation))
			{
				candidate->key_column[position] = i;
				found = bms_add_member(found, i);
			}
		}
	}
	return bms_num_members(found) == layout->nkeys &&
		   indexes_column(table, index, layout->nkeys, layout->def->role[ROLE_VALID_FROM],
						  layout->calendar->type, InvalidOid);
}

/* Opens an index of the target, or of one of its partitions. The caller closes it. */
bool
chain_index_open(const Layout *layout, Relation table, ChainIndex *index)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		index->relation = index_open(lfirst_oid(cell), AccessShareLock);
		if (index_serves(layout, table, index))
			return true;
		index_close(index->relation, AccessShareLock);
	}
	index->relation = NULL;
	return false;
}

/* Whether it rules out two versions of a key with one valid_from. */
bool
chain_index_is_unique(const Layout *layout, const ChainIndex *index)
{
	Form_pg_index form = index->relation->rd_index;

	return form->indisunique && form->indnullsnotdistinct && form->indnkeyatts == layout->nkeys + 1;
}

bool
target_has_index(const Layout *layout)
{
	Relation table = table_open(layout->target, AccessShareLock);
	ChainIndex index;
	bool found = chain_index_open(layout, table, &index);

	if (found)
		index_close(index.relation, NoLock);
	table_close(table, NoLock);
	return found;
}

/* Deferrable constraints count, since triggers check them. */
bool
target_defers_triggers(Oid target)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
			found |= table->trigdesc->triggers[i].tgdeferrable;
		table_close(table, NoLock);
	}
	return found;
}

/* A unique index must hold every column by which any level is partitioned. */
static bool
can_be_unique(const Layout *layout, List *columns)
{
	bool possible = true;
	ListCell *cell;

	foreach(cell, find_all_inheritors(layout->target, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		PartitionKey key = RelationGetPartitionKey(table);

		for (int i = 0; key != NULL && i < key->partnatts; i++)
			possible &= key->partattrs[i] != InvalidAttrNumber &&
						name_in(columns, get_attname(lfirst_oid(cell), key->partattrs[i], false));
		table_close(table, NoLock);
	}
	return possible;
}

void
target_create_index(const Layout *layout)
{
	List *columns = lappend(layout_key_names(layout), layout->def->role[ROLE_VALID_FROM]);
	/* dbt, which must be able to continue a snapshot, repeats valid_from for a revived key. */
	bool is_snapshot = layout->def->dbt_layout && reads_current_state(layout->def);
	bool unique = !is_snapshot && can_be_unique(layout, columns);

	query_command(psprintf("CREATE %sINDEX ON %s (%s)%s", unique ? "UNIQUE " : "",
						   relation_sql(layout->target), name_list_text(columns),
						   unique ? " NULLS NOT DISTINCT" : ""));
}

/* Drops the index that target_create_index() made, whose uniqueness would hinder a new key. */
void
target_drop_index(const Layout *layout)
{
	Relation table = table_open(layout->target, AccessShareLock);
	Oid relid = InvalidOid;
	ChainIndex index;

	if (chain_index_open(layout, table, &index))
	{
		if (chain_index_is_unique(layout, &index))
			relid = RelationGetRelid(index.relation);
		index_close(index.relation, NoLock);
	}
	table_close(table, NoLock);
	if (OidIsValid(relid) && !OidIsValid(get_index_constraint(relid)))
		query_command(psprintf("DROP INDEX %s", relation_sql(relid)));
}
