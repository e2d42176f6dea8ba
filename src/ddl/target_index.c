/*
 * target_index.c
 *	  Builds the index that leads to a key's versions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/hash.h"
#include "access/table.h"
#include "base/names.h"
#include "base/query.h"
#include "base/subtransaction.h"
#include "catalog/pg_inherits.h"
#include "ddl/target_table.h"
#include "read/hypertable.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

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

/* Whether a column of a partition key has the equality and collation that an index would use. */
static bool
partitions_by_own_equality(PartitionKey key, int position)
{
	Oid type = key->partopcintype[position];
	int16 strategy =
		key->strategy == PARTITION_STRATEGY_HASH ? HTEqualStrategyNumber : BTEqualStrategyNumber;

	return key->partcollation[position] == key->parttypcoll[position] &&
		   get_opfamily_member(key->partopfamily[position], type, type, strategy) ==
			   lookup_type_cache(key->parttypid[position], TYPECACHE_EQ_OPR)->eq_opr;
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
						name_in(columns, get_attname(lfirst_oid(cell), key->partattrs[i], false)) &&
						partitions_by_own_equality(key, i);
		table_close(table, NoLock);
	}
	return possible;
}

static bool
run_index_command(void *sql)
{
	query_command_for("building the index on the key and valid_from", sql);
	return true;
}

/* Builds the index, as a unique one where that is possible. */
void
target_create_index(const ColumnMap *map)
{
	List *columns = lappend(column_map_key_names(map), map->def->meta[META_VALID_FROM]);
	/* dbt, which must be able to continue a snapshot, repeats valid_from for a revived key. */
	bool is_snapshot = map->def->dbt_layout && map->def->strategy->has_as_of;
	char *index = psprintf("INDEX ON %s (%s)", relation_sql(map->target), name_list_text(columns));
	char *unique = psprintf("CREATE UNIQUE %s NULLS NOT DISTINCT", index);
	char *plain = psprintf("CREATE %s", index);
	ErrorData *error;

	if (is_snapshot || !can_be_unique(map, columns))
		run_index_command(plain);
	else if (!relation_is_hypertable(map->target))
		run_index_command(unique);
	else if ((error = try_in_subtransaction(run_index_command, unique)) != NULL)
	{
		/* TimescaleDB has the same rule, and knows by which columns it partitions. */
		if (error->sqlerrcode != ERRCODE_HYPERTABLE_INDEX)
			ReThrowError(error);
		run_index_command(plain);
	}
}
