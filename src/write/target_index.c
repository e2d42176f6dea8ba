/*
 * target_index.c
 *	  Builds and drops the index that leads to a key's versions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "port/pg_bitutils.h"
#include "read/chain_index.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "write/target_table.h"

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
can_be_unique(const ColumnMap *map, List *columns)
{
	bool possible = true;
	ListCell *cell;

	foreach(cell, find_all_inheritors(map->target, AccessShareLock, NULL))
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

/* Builds the index, as a unique one where that is possible. */
void
target_create_index(const ColumnMap *map)
{
	List *columns = lappend(column_map_key_names(map), map->def->meta[META_VALID_FROM]);
	/* dbt, which must be able to continue a snapshot, repeats valid_from for a revived key. */
	bool is_snapshot = map->def->dbt_layout && map->def->strategy->has_as_of;
	bool unique = !is_snapshot && can_be_unique(map, columns);

	query_command(psprintf("CREATE %sINDEX ON %s (%s)%s", unique ? "UNIQUE " : "",
						   relation_sql(map->target), name_list_text(columns),
						   unique ? " NULLS NOT DISTINCT" : ""));
}

/* Drops the index that target_create_index() made, whose uniqueness would hinder a new key. */
void
target_drop_index(const ColumnMap *map)
{
	Relation table = table_open(map->target, AccessShareLock);
	Oid relid = InvalidOid;
	ChainIndex index;

	if (chain_index_open(map, table, &index))
	{
		if (chain_index_is_unique(map, &index))
			relid = RelationGetRelid(index.relation);
		index_close(index.relation, NoLock);
	}
	table_close(table, NoLock);
	if (OidIsValid(relid) && !OidIsValid(get_index_constraint(relid)))
		query_command(psprintf("DROP INDEX %s", relation_sql(relid)));
}
