/*
 * tables.c
 *	  Which tables Citus distributes, and which of them a definition can use.
 *
 * A distributed table is an empty shell, whose rows lie in shards. A key's chain depends on no
 * other key, so a shard of the target needs only the same shard of each source, provided that all
 * are co-located, and distributed on one column of the key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "backend/citus/citus.h"
#include "backend/citus/projection.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_namespace_d.h"
#include "definition/rights.h"
#include "miscadmin.h"
#include "read/absence.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#define METHOD_HASH 'h'

/* A row of pg_dist_partition. */
typedef struct Distribution
{
	char method;  /* 0 for an ordinary table */
	char *column; /* NULL for a table that has one shard, such as a reference table */
	int32 colocation;
} Distribution;

/* A table, and the name that its distribution column has in the history. */
typedef struct Spread
{
	Oid table;
	const char *column;
} Spread;

static Datum
field(Relation catalog, HeapTuple tuple, const char *name, bool *is_null)
{
	return heap_getattr(tuple, get_attnum(RelationGetRelid(catalog), name),
						RelationGetDescr(catalog), is_null);
}

/* Every query asks this, so it runs no query itself. */
static Distribution
distribution_of(Oid relid)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Distribution found = {0};
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(catalog_id))
		return found;

	catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyInit(&key, get_attnum(catalog_id, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(
		catalog, get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE),
		true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool is_null;
		Datum column;

		found.method = DatumGetChar(field(catalog, tuple, "partmethod", &is_null));
		found.colocation = DatumGetInt32(field(catalog, tuple, "colocationid", &is_null));
		column = field(catalog, tuple, "partkey", &is_null);
		if (!is_null)
			found.column = get_attname(
				relid, castNode(Var, stringToNode(TextDatumGetCString(column)))->varattno, false);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Whether a table is a shell. */
bool
citus_is_distributed(Oid relid)
{
	return distribution_of(relid).method != 0;
}

/* For what cannot work on a shell, nor on shards that commit separately. */
void
citus_refuse(Oid target, const char *what)
{
	if (citus_is_distributed(target))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported on distributed target \"%s\"", what, get_rel_name(target)),
			errhint("It needs a table on one server, which undistribute_table() makes."));
}

static void
require_hash(Oid relid, const char *side, Distribution distribution)
{
	if (distribution.method != METHOD_HASH)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s %s is a Citus table that is not distributed by hash", side,
					   relation_sql(relid)),
				errhint("Call undistribute_table(), or distribute it on a column of the key."));
}

/* Requires that the same keys lie in the same shards of a table and of the first source. */
static void
require_colocated(Spread spread, const char *side, Spread first)
{
	Distribution found = distribution_of(spread.table);

	if (found.method != 0)
		require_hash(spread.table, side, found);
	if (found.method == 0 || found.colocation != distribution_of(first.table).colocation ||
		strcmp(spread.column, first.column) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s %s is not co-located with source %s on column \"%s\"", side,
					   relation_sql(spread.table), relation_sql(first.table), first.column),
				errhint("Call %s(%s, %s, colocate_with => %s).",
						found.method ? "alter_distributed_table" : "create_distributed_table",
						quote_literal_cstr(relation_sql(spread.table)),
						quote_literal_cstr(first.column),
						quote_literal_cstr(relation_sql(first.table))));
}

/*
 * The first table of a source that has a distribution column, if any. Those with one shard are
 * small by design, and are read through the planner like any other.
 */
static Oid
first_spread_table(const Source *source)
{
	ListCell *cell;

	foreach(cell, source->relations)
	{
		if (distribution_of(lfirst_oid(cell)).column != NULL)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* A shard is read with the rights of the target's owner, and not with those of a view's. */
static void
refuse_borrowed_rights(const Source *source, Oid table)
{
	ListCell *cell;

	foreach(cell, source->relations)
	{
		Oid view = lfirst_oid(cell);

		if (get_rel_relkind(view) != RELKIND_VIEW || relation_owner(view) == GetUserId())
			continue;
		if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
			check_enable_rls(table, InvalidOid, true) == RLS_ENABLED ||
			check_enable_rls(table, relation_owner(view), true) == RLS_ENABLED)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"distributed table %s cannot be read with the rights of the owner of view %s",
					relation_sql(table), relation_sql(view)),
				errhint(
					"Let the target's owner read the table, and leave out the view if row security applies."));
	}
}

/* Vets a part of a source that reads the table "spread_table", here or in another part. */
static Spread
vet_part(const Source *source, const SourcePart *part, Oid spread_table)
{
	const Projection *projection = projection_of(part);
	Distribution found;
	ListCell *cell;

	if (projection == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a view or a query over distributed table %s can only filter its rows and compute columns",
				relation_sql(spread_table)),
			errhint(
				"Store what needs a join, UNION, DISTINCT, GROUP BY, LIMIT or a window in a distributed table, and read that."));
	found = distribution_of(projection->table);
	if (found.column == NULL)
		return (Spread){projection->table};

	require_hash(projection->table, "source", found);
	if (projection->table != part->relid)
		refuse_borrowed_rights(source, projection->table);
	foreach(cell, projection_names(projection, found.column))
	{
		if (name_in(source->key, lfirst(cell)))
			return (Spread){projection->table, lfirst(cell)};
	}
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("source %s is distributed on column \"%s\", which is not in the key",
			   relation_sql(projection->table), found.column),
		errdetail("The rows of a key must lie in one shard."),
		projection->table == part->relid
			? errhint("Add the column to key, or choose one of %s with alter_distributed_table().",
					  name_list_text(source->key))
			: errhint("Select the column without a cast or an expression, and add it to key."));
}

/* Vets a source, and returns how its first distributed part is spread. The table may be invalid. */
static Spread
vet_source(const Source *source)
{
	Oid spread_table = first_spread_table(source);
	Spread first = {InvalidOid};
	Spread *parts;

	if (!OidIsValid(spread_table))
		return first;
	parts = palloc(source->nparts * sizeof(Spread));
	for (int part = 0; part < source->nparts; part++)
	{
		parts[part] = vet_part(source, &source->parts[part], spread_table);
		if (first.column == NULL && parts[part].column != NULL)
			first = parts[part];
	}

	/* Only a policy reads the distributed table. */
	if (first.column == NULL)
		return first;
	for (int part = 0; part < source->nparts; part++)
		require_colocated(parts[part], "source", first);
	return first;
}

static bool
is_new_in_transaction(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool is_new = table->rd_createSubid != InvalidSubTransactionId;

	table_close(table, NoLock);
	return is_new;
}

/* Distributes a target like its source, if this transaction has created it as an ordinary table. */
void
citus_distribute(Oid target, const Source *source)
{
	Spread first = vet_source(source);

	if (OidIsValid(first.table) && is_new_in_transaction(target) && !citus_is_distributed(target))
		query_command(
			psprintf("SELECT pg_catalog.create_distributed_table(%s, %s, colocate_with => %s)",
					 quote_literal_cstr(relation_sql(target)), quote_literal_cstr(first.column),
					 quote_literal_cstr(relation_sql(first.table))));
}

/* What Citus does for an INSERT through the shell, and a run on a shard would leave undone. */
static void
vet_shards(const Source *source, Oid target)
{
	Caller caller = become_role(GetUserId());
	Datum ignored;
	ListCell *cell;

	if (query_value("SELECT true FROM pg_dist_local_group WHERE groupid <> 0", &ignored))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("distributed target \"%s\" cannot be kept from a worker", get_rel_name(target)),
			errhint("Connect to the coordinator."));

	if (query_value(psprintf("SELECT true FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)"
							 " WHERE logicalrelid = %u GROUP BY shardid HAVING count(*) > 1",
							 target),
					&ignored))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the shards of target \"%s\" are replicated", get_rel_name(target)),
				errhint("Distribute source and target with citus.shard_replication_factor = 1."));

	foreach(
		cell,
		query_strings(psprintf(
			"SELECT attname::text FROM pg_attribute WHERE attrelid = %u AND NOT attisdropped"
			" AND (attidentity <> '' OR EXISTS (SELECT FROM pg_attrdef a, pg_depend d, pg_sequence s"
			" WHERE (a.adrelid, a.adnum) = (attrelid, attnum) AND (d.classid, d.objid) = (a.tableoid, a.oid)"
			" AND (d.refclassid, d.refobjid) = ('pg_class'::regclass, s.seqrelid)))",
			target)))
	{
		if (!name_in(source->names, lfirst(cell)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" of distributed target \"%s\" is filled from a sequence",
						   (char *) lfirst(cell), get_rel_name(target)),
					errdetail("Shards have no such default."),
					errhint("Use a default such as gen_random_uuid(), or an scd_id column."));
	}
	restore_caller(caller);
}

/* Tables can be distributed, or moved apart, at any time. So each run checks them again. */
void
citus_check_tables(const Definition *def, const Source *source, Oid target)
{
	Spread first = vet_source(source);
	Distribution found = distribution_of(target);

	if (!OidIsValid(first.table) && found.method == 0)
		return;
	if (!OidIsValid(first.table))
	{
		require_hash(target, "target", found);
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" is distributed, but its source is not", get_rel_name(target)),
			errhint(
				"Distribute the source on column \"%s\", co-located with the target, or call undistribute_table() on the target.",
				found.column));
	}

	require_colocated((Spread){target, found.column}, "target", first);
	vet_shards(source, target);
	if (option_linking_keys(def) != NULL)
		citus_refuse(target, option_linking_keys(def));
	if (def->option[OPTION_TRUNCATED_WHEN] != NULL)
		citus_refuse(target, "truncated_when");
	if (def->keep_undo > 0)
		citus_refuse(target, "keep_undo");
	if (def->option[OPTION_KEEP_PAST] != NULL)
		citus_refuse(target, "keep_past");
}
