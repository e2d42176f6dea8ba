/*
 * journal_writer.c
 *	  Writes the entries for the changes that the bulk path makes, which fire no trigger.
 *
 * Like those changes, the entries go through the table's access method, many at a time.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/query.h"
#include "catalog/pg_type.h"
#include "journal/journal_writer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define BATCH_ROWS 256
#define BATCH_BYTES ((size_t) 256 * 1024)

struct JournalWriter
{
	int64 run_id;
	int64 position; /* of the latest change */
	EState *estate;
	Relation table;
	ResultRelInfo *info;
	BulkInsertState insert_state;

	/* Columns of the journal, counted from 0. */
	int run_column;
	int position_column;
	int action_column;
	int *columns; /* for each of the target's; -1 if it is not kept */
	int ncolumns;

	RowValues entry;
	Datum inserted, deleted, before, after; /* the values of scd2_action */
	TupleTableSlot *slots[BATCH_ROWS];
	int nwaiting;
	size_t waiting_bytes;
};

/* The run has just fitted the journal to the target, but a user's function may have altered either.
 */
static int
find_column(Relation table, const char *name, Oid type)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(table), name);

	if (attnum <= 0 || TupleDescAttr(RelationGetDescr(table), attnum - 1)->atttypid != type)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("journal \"%s\" has no column \"%s\" of type %s", RelationGetRelationName(table),
				   name, format_type_be(type)),
			errhint("It was changed from outside. Drop it, and the next run begins a new one."));
	return attnum - 1;
}

/* Opens a journal for a run's entries. */
JournalWriter *
journal_writer_begin(const Journal *journal, const ColumnMap *map)
{
	EState *estate = CreateExecutorState();
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);
	JournalWriter *writer = palloc0(sizeof(JournalWriter));
	Relation table = table_open(journal->relid, RowExclusiveLock);
	int natts = RelationGetDescr(table)->natts;

	writer->run_id = journal->run_id;
	writer->estate = estate;
	writer->table = table;
	writer->info = makeNode(ResultRelInfo);
	InitResultRelInfo(writer->info, table, 0, NULL, 0);
	ExecOpenIndices(writer->info, false);
	writer->insert_state = GetBulkInsertState();

	writer->run_column = find_column(table, "scd2_run", INT8OID);
	writer->position_column = find_column(table, "scd2_position", INT8OID);
	writer->action_column = find_column(table, "scd2_action", TEXTOID);
	writer->ncolumns = map->desc->natts;
	writer->columns = palloc(writer->ncolumns * sizeof(int));
	for (int i = 0; i < writer->ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(map->desc, i);

		writer->columns[i] =
			column->attisdropped || column->attgenerated
				? -1
				: find_column(table, NameStr(column->attname), getBaseType(column->atttypid));
	}

	writer->entry = (RowValues){palloc0(natts * sizeof(Datum)), palloc(natts * sizeof(bool))};
	memset(writer->entry.nulls, true, natts * sizeof(bool));
	writer->entry.nulls[writer->run_column] = false;
	writer->entry.nulls[writer->position_column] = false;
	writer->entry.nulls[writer->action_column] = false;
	writer->entry.values[writer->run_column] = Int64GetDatum(writer->run_id);
	writer->inserted = CStringGetTextDatum("insert");
	writer->deleted = CStringGetTextDatum("delete");
	writer->before = CStringGetTextDatum("before");
	writer->after = CStringGetTextDatum("after");
	MemoryContextSwitchTo(previous);
	return writer;
}

static void
flush_entries(JournalWriter *writer)
{
	MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));

	table_multi_insert(writer->table, writer->slots, writer->nwaiting, GetCurrentCommandId(true), 0,
					   writer->insert_state);
	for (int i = 0; i < writer->nwaiting; i++)
	{
		if (writer->info->ri_NumIndices > 0)
			compat_insert_index_tuples(writer->info, writer->slots[i], writer->estate, false);
		ExecClearTuple(writer->slots[i]);
	}
	MemoryContextSwitchTo(previous);
	ResetPerTupleExprContext(writer->estate);
	writer->nwaiting = 0;
	writer->waiting_bytes = 0;
}

static void
add_entry(JournalWriter *writer, Datum action, const RowValues *row)
{
	TupleDesc desc = RelationGetDescr(writer->table);
	TupleTableSlot **slot = &writer->slots[writer->nwaiting++];
	RowValues entry = writer->entry;
	MemoryContext previous = MemoryContextSwitchTo(writer->estate->es_query_cxt);
	HeapTuple tuple;

	entry.values[writer->position_column] = Int64GetDatum(writer->position);
	entry.values[writer->action_column] = action;
	for (int i = 0; i < writer->ncolumns; i++)
	{
		if (writer->columns[i] < 0)
			continue;
		entry.values[writer->columns[i]] = row->values[i];
		entry.nulls[writer->columns[i]] = row->nulls[i];
	}
	if (*slot == NULL)
		*slot = ExecInitExtraTupleSlot(writer->estate, desc, &TTSOpsHeapTuple);
	tuple = heap_form_tuple(desc, entry.values, entry.nulls);
	ExecStoreHeapTuple(tuple, *slot, true);
	MemoryContextSwitchTo(previous);

	/* Toasted values are fetched when the batch is written, so count them in full. */
	writer->waiting_bytes += tuple->t_len;
	for (int i = 0; HeapTupleHasExternal(tuple) && i < desc->natts; i++)
	{
		if (!entry.nulls[i] && TupleDescAttr(desc, i)->attlen == -1)
			writer->waiting_bytes += toast_datum_size(entry.values[i]);
	}
	if (writer->nwaiting == BATCH_ROWS || writer->waiting_bytes >= BATCH_BYTES)
		flush_entries(writer);
}

/* Notes one change. An insertion has no row before it, and a deletion none after. */
void
journal_writer_note(JournalWriter *writer, const RowValues *before, const RowValues *after)
{
	writer->position++;
	if (before != NULL)
		add_entry(writer, after ? writer->before : writer->deleted, before);
	if (after != NULL)
		add_entry(writer, before ? writer->after : writer->inserted, after);
}

/* Writes the entries that wait, tells the run's head how far they go, and closes the journal. */
void
journal_writer_end(JournalWriter *writer)
{
	char *command = psprintf("UPDATE %s SET scd2_position = %lld WHERE (scd2_action, scd2_run)"
							 " OPERATOR(pg_catalog.=) ('run', %lld)",
							 relation_sql(RelationGetRelid(writer->table)),
							 (long long) writer->position, (long long) writer->run_id);

	if (writer->nwaiting > 0)
		flush_entries(writer);
	FreeBulkInsertState(writer->insert_state);
	table_finish_bulk_insert(writer->table, 0);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	ExecCloseIndices(writer->info);
	table_close(writer->table, NoLock);
	FreeExecutorState(writer->estate);
	query_command(command);
}
