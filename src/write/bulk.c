/*
 * bulk.c
 *	  Writes below the executor, as COPY does.
 *
 * This file does what concerns the target as a whole: defaults, domains, the choice of a partition
 * and the journal. bulk_table.c does what concerns the table that takes the row, and bulk_choice.c
 * says which targets may be written in this way.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "base/progress.h"
#include "changes/own_columns.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "journal/journal_writer.h"
#include "miscadmin.h"
#include "read/target_rows.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/bulk.h"
#include "write/bulk_table.h"

/* New rows wait in memory: this much for each table that has some, but for no more tables. */
#define BATCH_BYTES ((size_t) 256 * 1024)
#define MAX_BATCHES 16

/* A bookkeeping column whose type is a domain. The builder makes values of the base type. */
typedef struct DomainCheck
{
	AttrNumber attnum;
	Oid type;
	void *cache;
} DomainCheck;

typedef struct TableEntry
{
	Oid relid;
	BulkTable *table;
} TableEntry;

struct BulkWriter
{
	Changes *changes;
	BulkScope scope;
	JournalWriter *journal;
	Relation root;
	BulkShared shared;
	OwnColumns *defaults;
	List *domains;

	HTAB *entries;
	List *tables;
	BulkTable *last; /* the one that was last asked for */

	bool postpones_indexes;
	List *late; /* LateIndexes */

	/* These are NULL unless the target is partitioned. */
	PartitionTupleRouting *routing;
	ModifyTableState *routing_state;
	TupleTableSlot *routing_slot;

	RowValues before;
	RowValues after;
};

static List *
domain_checks(const ColumnMap *map)
{
	List *checks = NIL;

	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		const MetaAttribute *column = &map->form.meta[meta];
		DomainCheck *check;

		if (column->attnum == InvalidAttrNumber ||
			TupleDescAttr(map->desc, column->attnum - 1)->atttypid == column->type)
			continue;
		check = palloc(sizeof(DomainCheck));
		*check =
			(DomainCheck){column->attnum, TupleDescAttr(map->desc, column->attnum - 1)->atttypid};
		checks = lappend(checks, check);
	}
	return checks;
}

static void
begin_routing(BulkWriter *bulk)
{
	EState *estate = bulk->shared.estate;
	ModifyTableState *state = bulk->routing_state = makeNode(ModifyTableState);

	state->ps.state = estate;
	state->operation = CMD_INSERT;
	state->mt_nrels = 1;
	state->resultRelInfo = state->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(state->resultRelInfo, bulk->root, 0, NULL, 0);
	bulk->routing = ExecSetupPartitionTupleRouting(estate, bulk->root);
	bulk->routing_slot =
		ExecInitExtraTupleSlot(estate, RelationGetDescr(bulk->root), &TTSOpsVirtual);
}

/* Opens the target for writing. Its partitions are opened as they are needed. */
static BulkWriter *
bulk_begin(Changes *changes, const Journal *journal, BulkScope scope)
{
	const ColumnMap *map = changes->map;
	EState *estate = CreateExecutorState();
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);
	BulkWriter *bulk = palloc0(sizeof(BulkWriter));
	HASHCTL entries = {
		.keysize = sizeof(Oid), .entrysize = sizeof(TableEntry), .hcxt = CurrentMemoryContext};

	estate->es_output_cid = GetCurrentCommandId(true);
	estate->es_snapshot = GetActiveSnapshot();
	bulk->changes = changes;
	bulk->scope = scope;
	bulk->journal = journal ? journal_writer_begin(journal, map) : NULL;
	bulk->root = table_open(map->target, RowExclusiveLock);
	bulk->shared.estate = estate;
	bulk->shared.map = map;
	bulk->defaults = own_defaults(map, changes->columns[CHANGE_INSERT]);
	bulk->domains = domain_checks(map);
	bulk->entries = hash_create("scd2 tables", 16, &entries, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	bulk->before = row_values_create(map);
	bulk->after = row_values_create(map);
	if (bulk->root->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		begin_routing(bulk);
	MemoryContextSwitchTo(previous);
	return bulk;
}

/* Begins a first load, which writes no entries into the journal. */
BulkWriter *
bulk_begin_load(Changes *changes)
{
	BulkWriter *bulk = bulk_begin(changes, NULL, BULK_INSERTS);

	/* Neither can be done in parallel mode, where a source's function may ask for a new command. */
	(void) GetCurrentTransactionId();
	CommandCounterIncrement();
	bulk->postpones_indexes = late_indexes_are_possible(changes->map->target);
	return bulk;
}

static BulkTable *
find_table(BulkWriter *bulk, Oid relid)
{
	TableEntry *entry;
	bool found;

	if (likely(bulk->last != NULL && RelationGetRelid(bulk->last->relation) == relid))
		return bulk->last;
	entry = hash_search(bulk->entries, &relid, HASH_ENTER, &found);
	if (!found)
	{
		MemoryContext previous = MemoryContextSwitchTo(bulk->shared.estate->es_query_cxt);

		/* ATTACH PARTITION does not wait for a run. */
		if (!bulk_table_is_plain(relid, bulk->scope))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the partitions of target \"%s\" were changed during the run",
						   RelationGetRelationName(bulk->root)),
					errhint("Nothing was written. Run it again."));
		entry->table =
			bulk_table_open(&bulk->shared, relid, list_length(bulk->tables) < MAX_BATCHES);
		bulk->tables = lappend(bulk->tables, entry->table);
		if (bulk->postpones_indexes)
			entry->table->late = late_indexes_postpone(entry->table->info);
		if (entry->table->late != NULL)
			bulk->late = lappend(bulk->late, entry->table->late);
		MemoryContextSwitchTo(previous);
	}
	return bulk->last = entry->table;
}

/* The table in which a row belongs. */
static BulkTable *
route(BulkWriter *bulk, RowValues row)
{
	TupleTableSlot *slot = bulk->routing_slot;
	int natts = bulk->shared.map->desc->natts;
	ResultRelInfo *partition;

	if (bulk->routing == NULL)
		return find_table(bulk, RelationGetRelid(bulk->root));
	ExecClearTuple(slot);
	memcpy(slot->tts_values, row.values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, row.nulls, natts * sizeof(bool));
	partition = ExecFindPartition(bulk->routing_state, bulk->routing_state->resultRelInfo,
								  bulk->routing, ExecStoreVirtualTuple(slot), bulk->shared.estate);
	return find_table(bulk, RelationGetRelid(partition->ri_RelationDesc));
}

static void
flush_tables(BulkWriter *bulk)
{
	ListCell *cell;

	foreach(cell, bulk->tables)
		bulk_table_flush(lfirst(cell));
}

static void
add_row(BulkWriter *bulk, RowValues row)
{
	bulk_table_add(route(bulk, row), row);
	if (bulk->shared.waiting_bytes >= BATCH_BYTES * Min(list_length(bulk->tables), MAX_BATCHES))
		flush_tables(bulk);
}

static void
check_domains(BulkWriter *bulk, ChangeKind kind, RowValues row)
{
	ListCell *cell;

	foreach(cell, bulk->domains)
	{
		DomainCheck *check = lfirst(cell);

		if (list_member_int(bulk->changes->columns[kind], check->attnum))
			domain_check(row.values[check->attnum - 1], row.nulls[check->attnum - 1], check->type,
						 &check->cache, bulk->shared.estate->es_query_cxt);
	}
}

/* The access method leaks, so all writing goes on in the executor's context for one row. */
static MemoryContext
enter_row_context(BulkWriter *bulk)
{
	ResetPerTupleExprContext(bulk->shared.estate);
	return MemoryContextSwitchTo(GetPerTupleMemoryContext(bulk->shared.estate));
}

/* Inserts a row, now or with later ones. It sets the row's defaults in place. */
void
bulk_insert(BulkWriter *bulk, RowValues row)
{
	MemoryContext previous = enter_row_context(bulk);

	own_columns_fill(bulk->defaults, row);
	check_domains(bulk, CHANGE_INSERT, row);
	if (bulk->journal != NULL)
		journal_writer_note(bulk->journal, NULL, &row);
	add_row(bulk, row);
	MemoryContextSwitchTo(previous);
}

static void
delete_row(BulkWriter *bulk, Place *place)
{
	BulkTable *table = find_table(bulk, place->table);

	if (bulk->journal != NULL)
	{
		bulk_table_fetch(table, &place->tid, bulk->before);
		journal_writer_note(bulk->journal, &bulk->before, NULL);
	}
	bulk_table_delete(table, &place->tid, false);
}

/* A row that leaves its partition may wait for a batch, since a gap breaks no constraint. */
static void
update_row(BulkWriter *bulk, ChangeKind kind, RowValues change, Place *place)
{
	BulkTable *table = find_table(bulk, place->table);
	int natts = bulk->shared.map->desc->natts;

	bulk_table_fetch(table, &place->tid, bulk->before);
	memcpy(bulk->after.values, bulk->before.values, natts * sizeof(Datum));
	memcpy(bulk->after.nulls, bulk->before.nulls, natts * sizeof(bool));
	changes_apply(bulk->changes, kind, change, bulk->after);
	check_domains(bulk, kind, bulk->after);
	if (bulk->journal != NULL)
		journal_writer_note(bulk->journal, &bulk->before, &bulk->after);

	if (!bulk_table_update(table, &place->tid, bulk->after))
	{
		bulk_table_delete(table, &place->tid, true);
		add_row(bulk, bulk->after);
	}
}

/* Writes the rows that wait, and closes the target. */
void
bulk_end(BulkWriter *bulk)
{
	EState *estate = bulk->shared.estate;
	MemoryContext previous = enter_row_context(bulk);
	ListCell *cell;

	flush_tables(bulk);
	MemoryContextSwitchTo(previous);
	ExecResetTupleTable(estate->es_tupleTable, false);
	foreach(cell, bulk->tables)
		bulk_table_close(lfirst(cell));
	if (bulk->routing != NULL)
		ExecCleanupTupleRouting(bulk->routing_state, bulk->routing);
	table_close(bulk->root, NoLock);
	if (bulk->journal != NULL)
		journal_writer_end(bulk->journal);
	late_indexes_fill(bulk->shared.map->target, bulk->late, estate->es_output_cid);
	FreeExecutorState(estate);
}

/* Makes all the queued changes, and counts those of each kind in "written". */
void
bulk_write(Changes *changes, const Journal *journal, int64 *written)
{
	BulkWriter *bulk = NULL;
	int64 total = 0;

	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		RowValues row;
		Place place;

		if (changes->queues[kind] == NULL)
			continue;
		if (bulk == NULL)
			bulk = bulk_begin(changes, journal, BULK_ALL_CHANGES);
		for (; changes_next(changes, kind, &row, &place); written[kind]++)
		{
			MemoryContext previous = enter_row_context(bulk);

			progress_count(++total);
			if (kind == CHANGE_INSERT)
				bulk_insert(bulk, row);
			else if (kind == CHANGE_DELETE)
				delete_row(bulk, &place);
			else
				update_row(bulk, kind, row, &place);
			MemoryContextSwitchTo(previous);
		}
		changes_discard(changes, kind);
		progress_report(total);
	}
	if (bulk != NULL)
		bulk_end(bulk);
}

/* Inserts the new rows alone, and returns their number. They stay in their queue. */
int64
bulk_write_inserts(Changes *changes, const Journal *journal)
{
	BulkWriter *bulk = bulk_begin(changes, journal, BULK_INSERTS);
	int64 count = 0;
	RowValues row;
	Place place;

	while (changes_next(changes, CHANGE_INSERT, &row, &place))
	{
		bulk_insert(bulk, row);
		progress_count(++count);
	}
	bulk_end(bulk);
	return count;
}
