/*
 * trigger.c
 *	  The row trigger of the strategy "capture", which adds each change of a table to a queue.
 *
 * src/sql/capture/entries.sql describes the entries. The trigger's condition names its queue, and
 * its arguments are the key's columns, an empty string, and the settings to store. It checks no
 * privilege of the writer. Instead the table must have a link, which only the queue's owner can
 * make.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "base/query.h"
#include "catalog/partition.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "commands/trigger.h"
#include "definition/rights.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

PG_FUNCTION_INFO_V1(scd2_queue_change);

#define SOURCE_LINK "scd2_source_"

/* The columns of the type scd2_engine.queue_entry. */
enum
{
	ENTRY_PLACE,
	ENTRY_XACT,
	ENTRY_BEGAN,
	ENTRY_AT,
	ENTRY_KIND,
	ENTRY_SHAPE,
	ENTRY_CONTEXT,
	ENTRY_IMAGE,
	ENTRY_SEEN,
	NENTRY_COLUMNS
};

static Oid entry_types[NENTRY_COLUMNS] = {INT8OID,		  XID8OID, TIMESTAMPTZOID,
										  TIMESTAMPTZOID, CHAROID, TEXTOID,
										  TEXTARRAYOID,	  TEXTOID, PG_SNAPSHOTOID};

/* What holds for a trigger until its table or its queue is altered. */
typedef struct Capture
{
	Oid trigger; /* the hash key */
	Oid table;
	Oid queue;	  /* InvalidOid if it does not take this table's changes */
	Oid sequence; /* InvalidOid if the queue is not as scd2 made it, and needs the executor */
	Datum shape;
	int nkeys;
	int *keys; /* their numbers; NULL if one has been renamed or dropped */
	bool is_touchy;
	bool has_deferrable_key;
	pg_tz *utc;
	FmgrInfo output;
} Capture;

/* The session's captures. Making one costs more than a single row's entry does. */
static HTAB *captures;
static MemoryContext captures_context;
static bool captures_are_stale = true;

static void
refuse_call(void)
{
	ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("scd2_engine.queue_change must be fired after each row, for a queue"),
			errhint("scd2.define creates the queue and its triggers."));
}

static void
require_queue(Relation queue)
{
	TupleDesc desc = RelationGetDescr(queue);
	bool fits = queue->rd_rel->relkind == RELKIND_RELATION &&
				OidIsValid(queue->rd_rel->reloftype) && desc->natts == NENTRY_COLUMNS;

	for (int i = 0; fits && i < NENTRY_COLUMNS; i++)
		fits = TupleDescAttr(desc, i)->atttypid == entry_types[i];
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a queue of scd2", RelationGetRelationName(queue)),
				errhint("scd2.define creates the queue and its triggers."));
}

/* The queue that a trigger's condition names, or InvalidOid. */
static Oid
named_queue(const Trigger *trigger)
{
	const NullTest *test = trigger->tgqual ? stringToNode(trigger->tgqual) : NULL;
	const Const *name = test != NULL && IsA(test, NullTest) ? (Const *) test->arg : NULL;

	if (name == NULL || !IsA(name, Const) || name->consttype != REGCLASSOID)
		return InvalidOid;
	return DatumGetObjectId(name->constvalue);
}

/* A queue's trigger scd2_queue, or NULL. */
static const Trigger *
own_trigger(Relation queue)
{
	for (int i = 0; queue->trigdesc != NULL && i < queue->trigdesc->numtriggers; i++)
		if (strcmp(queue->trigdesc->triggers[i].tgname, "scd2_queue") == 0)
			return &queue->trigdesc->triggers[i];
	return NULL;
}

/*
 * Whether a queue has a target, and its source is this table or one of which that is a partition.
 * capture.sql describes the triggers that say so.
 */
static bool
takes_changes_of(Relation queue, Oid table)
{
	const Trigger *own = own_trigger(queue);
	List *lineage = lcons_oid(table, get_partition_ancestors(table));
	bool has_source = false;
	bool has_target = false;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple row;

	if (own == NULL || own->tgnargs == 0)
		return false;
	catalog = table_open(TriggerRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger link = (Form_pg_trigger) GETSTRUCT(row);
		bool is_null;

		if (link->tgfoid == own->tgfoid &&
			strncmp(NameStr(link->tgname), SOURCE_LINK, strlen(SOURCE_LINK)) == 0)
			has_source |= list_member_oid(lineage, link->tgrelid);
		else if (link->tgnargs > 0 && namestrcmp(&link->tgname, "scd2_target") == 0)
		{
			Datum arguments =
				heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null);
			bytea *tag = DatumGetByteaPP(arguments);

			/* Each argument ends in a zero byte. */
			has_target |= strcmp(VARDATA_ANY(tag), own->tgargs[0]) == 0;
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return has_source && has_target;
}

/* The sequence that numbers the entries, if they can be put straight into the heap. */
static Oid
find_sequence(Relation queue)
{
	FuncExpr *call = (FuncExpr *) build_column_default(queue, ENTRY_PLACE + 1);
	Oid sequence;

	if (queue->rd_rel->relhasindex || queue->rd_rel->relam != HEAP_TABLE_AM_OID || call == NULL ||
		!IsA(call, FuncExpr) || call->funcid != F_NEXTVAL || !IsA(linitial(call->args), Const) ||
		linitial_node(Const, call->args)->constisnull)
		return InvalidOid;
	sequence = DatumGetObjectId(linitial_node(Const, call->args)->constvalue);
	return relation_owner(sequence) == queue->rd_rel->relowner ? sequence : InvalidOid;
}

static Datum
shape_of(Relation table)
{
	TupleDesc desc = RelationGetDescr(table);
	StringInfo shape = makeStringInfo();

	appendStringInfo(shape, "{%u", RelationGetRelid(table));
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attisdropped)
		{
			appendStringInfoString(shape, ",NULL");
			continue;
		}
		appendStringInfoString(shape, ",\"");
		for (const char *c = NameStr(TupleDescAttr(desc, i)->attname); *c != '\0'; c++)
		{
			if (*c == '"' || *c == '\\')
				appendStringInfoCharMacro(shape, '\\');
			appendStringInfoCharMacro(shape, *c);
		}
		appendStringInfoChar(shape, '"');
	}
	appendStringInfoChar(shape, '}');
	return CStringGetTextDatum(shape->data);
}

/* Whether a type's text may depend on the search path or on lc_monetary; see settings.sql. */
static bool
is_touchy(Oid type)
{
	Oid base = getBaseType(type);
	Oid element = get_element_type(base);

	if (OidIsValid(element))
		return is_touchy(element);
	switch (base)
	{
		case MONEYOID:
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGTYPEOID:
			return true;
		default:
			return type_is_rowtype(base) || (base >= FirstNormalObjectId &&
											 (type_is_range(base) || type_is_multirange(base)));
	}
}

static bool
has_deferrable_key(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (table->trigdesc->triggers[i].tgfoid == F_UNIQUE_KEY_RECHECK)
			return true;
	return false;
}

static void
capture_begin(Capture *capture, const TriggerData *event, Oid queue_id)
{
	const Trigger *trigger = event->tg_trigger;
	TupleDesc desc = RelationGetDescr(event->tg_relation);
	MemoryContext previous = MemoryContextSwitchTo(captures_context);
	Relation queue = table_open(queue_id, RowExclusiveLock);
	bool has_keys = true;

	require_queue(queue);
	capture->queue = takes_changes_of(queue, capture->table) ? queue_id : InvalidOid;
	capture->sequence = find_sequence(queue);
	table_close(queue, NoLock);

	capture->shape = shape_of(event->tg_relation);
	for (int i = 0; i < desc->natts; i++)
		capture->is_touchy |=
			!TupleDescAttr(desc, i)->attisdropped && is_touchy(TupleDescAttr(desc, i)->atttypid);
	capture->has_deferrable_key = has_deferrable_key(event->tg_relation);
	capture->keys = palloc(trigger->tgnargs * sizeof(int));
	for (int i = 0; i < trigger->tgnargs && trigger->tgargs[i][0] != '\0'; i++)
	{
		capture->keys[capture->nkeys++] = SPI_fnumber(desc, trigger->tgargs[i]);
		has_keys &= capture->keys[i] > 0;
	}
	if (!has_keys)
		capture->keys = NULL;
	capture->utc = pg_tzset("GMT");
	fmgr_info(F_RECORD_OUT, &capture->output);
	MemoryContextSwitchTo(previous);
}

static void
note_alteration(Datum argument, Oid relid)
{
	HASH_SEQ_STATUS scan;
	const Capture *capture;

	if (captures_are_stale)
		return;
	hash_seq_init(&scan, captures);
	/* One that idles may be waiting for its target, during a restore. */
	while ((capture = hash_seq_search(&scan)) != NULL)
		captures_are_stale |= !OidIsValid(relid) || !OidIsValid(capture->queue) ||
							  relid == capture->table || relid == capture->queue;
}

/* A trigger further up the stack may be using one, so their memory lasts for the transaction. */
static void
forget_captures(void)
{
	static bool is_registered;
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Capture)};

	if (!is_registered)
		CacheRegisterRelcacheCallback(note_alteration, 0);
	is_registered = true;
	if (captures_context != NULL)
		MemoryContextSetParent(captures_context, TopTransactionContext);
	captures_context = NULL;
	captures_context = control.hcxt =
		AllocSetContextCreate(TopMemoryContext, "scd2 captures", ALLOCSET_SMALL_SIZES);
	captures = hash_create("scd2 captures", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	captures_are_stale = false;
}

/* A trigger's capture, with its queue locked. */
static Capture *
capture_for(const TriggerData *event)
{
	Oid trigger = event->tg_trigger->tgoid;
	Capture *capture = captures_are_stale ? NULL : hash_search(captures, &trigger, HASH_FIND, NULL);
	Capture made = {.trigger = trigger, .table = RelationGetRelid(event->tg_relation)};
	Oid queue;

	/* Taking the lock brings the news of what others have altered. */
	if (capture != NULL && OidIsValid(capture->queue))
		LockRelationOid(capture->queue, RowExclusiveLock);
	if (capture != NULL && !captures_are_stale)
		return capture;

	queue = named_queue(event->tg_trigger);
	if (!OidIsValid(queue))
		refuse_call();
	LockRelationOid(queue, RowExclusiveLock);
	if (captures_are_stale)
		forget_captures();
	capture_begin(&made, event, queue);
	capture = hash_search(captures, &trigger, HASH_ENTER, NULL);
	*capture = made;
	return capture;
}

/* Whether an update surely leaves a row its key. */
static bool
keeps_key(const Capture *capture, const TriggerData *event)
{
	TupleDesc desc = RelationGetDescr(event->tg_relation);

	for (int i = 0; i < capture->nkeys && capture->keys != NULL; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, capture->keys[i] - 1);
		bool was_null;
		bool is_null;
		Datum old = slot_getattr(event->tg_trigslot, capture->keys[i], &was_null);
		Datum new = slot_getattr(event->tg_newslot, capture->keys[i], &is_null);

		if (was_null != is_null ||
			(!is_null && !datum_image_eq(old, new, column->attbyval, column->attlen)))
			return false;
	}
	return capture->keys != NULL;
}

/* The settings of the writer's session as an array, or 0 if there are none to store. */
static Datum
read_context(const Capture *capture, const Trigger *trigger)
{
	int count = trigger->tgnargs - capture->nkeys - 1;
	int first = 1;
	Datum *values;
	bool *nulls;

	if (count <= 0)
		return 0;
	values = palloc(count * sizeof(Datum));
	nulls = palloc(count * sizeof(bool));
	for (int i = 0; i < count; i++)
	{
		const char *name = trigger->tgargs[capture->nkeys + 1 + i];
		const char *value = GetConfigOptionFlags(name, true) & GUC_SUPERUSER_ONLY
								? NULL
								: GetConfigOptionByName(name, NULL, true);

		nulls[i] = value == NULL || value[0] == '\0';
		values[i] = nulls[i] ? 0 : CStringGetTextDatum(value);
	}
	return PointerGetDatum(
		construct_md_array(values, nulls, 1, &count, &first, TEXTOID, -1, false, TYPALIGN_INT));
}

/* A row as text that is the same in any session. Changing the variables costs less than a SET does.
 */
static Datum
image_of(Capture *capture, TupleTableSlot *row)
{
	int date_style = DateStyle;
	int interval_style = IntervalStyle;
	int float_digits = extra_float_digits;
	int bytea_style = bytea_output;
	pg_tz *zone = session_timezone;
	int nest = capture->is_touchy ? NewGUCNestLevel() : 0;
	char *volatile image = NULL;

	if (nest > 0)
	{
		setting_override("search_path", "pg_catalog, pg_temp");
		setting_override("lc_monetary", "C");
	}
	PG_TRY();
	{
		DateStyle = USE_ISO_DATES;
		IntervalStyle = INTSTYLE_POSTGRES;
		extra_float_digits = 1;
		bytea_output = BYTEA_OUTPUT_HEX;
		session_timezone = capture->utc;
		image = OutputFunctionCall(&capture->output, ExecFetchSlotHeapTupleDatum(row));
	}
	PG_FINALLY();
	{
		DateStyle = date_style;
		IntervalStyle = interval_style;
		extra_float_digits = float_digits;
		bytea_output = bytea_style;
		session_timezone = zone;
	}
	PG_END_TRY();
	if (nest > 0)
		AtEOXact_GUC(true, nest);
	return CStringGetTextDatum(image);
}

/* For a queue that somebody has given an index, say. */
static void
insert_by_statement(Relation queue, Datum *values, const bool *nulls)
{
	char marks[] = {' ', ' ', nulls[ENTRY_CONTEXT] ? 'n' : ' ', ' ', nulls[ENTRY_SEEN] ? 'n' : ' '};
	Caller caller = become_role(queue->rd_rel->relowner);
	char *sql =
		psprintf("INSERT INTO %s (kind, shape, context, image, seen) VALUES ($1, $2, $3, $4, $5)",
				 relation_sql(RelationGetRelid(queue)));

	SPI_connect();
	if (SPI_execute_with_args(sql, NENTRY_COLUMNS - ENTRY_KIND, entry_types + ENTRY_KIND,
							  values + ENTRY_KIND, marks, false, 0) != SPI_OK_INSERT)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
	restore_caller(caller);
}

static void
enqueue(Capture *capture, Relation queue, char kind, Datum context, TupleTableSlot *row)
{
	bool nulls[NENTRY_COLUMNS] = {
		[ENTRY_CONTEXT] = context == 0, [ENTRY_SEEN] = kind == 'I' || !capture->has_deferrable_key};
	Datum values[NENTRY_COLUMNS] = {[ENTRY_KIND] = CharGetDatum(kind),
									[ENTRY_SHAPE] = capture->shape,
									[ENTRY_CONTEXT] = context,
									[ENTRY_IMAGE] = image_of(capture, row)};

	if (!nulls[ENTRY_SEEN])
	{
		/* The statement's snapshot may be from before it waited for the row. */
		PushActiveSnapshot(GetTransactionSnapshot());
		values[ENTRY_SEEN] = OidFunctionCall0(F_PG_CURRENT_SNAPSHOT);
		PopActiveSnapshot();
	}
	if (!OidIsValid(capture->sequence))
	{
		insert_by_statement(queue, values, nulls);
		return;
	}
	values[ENTRY_PLACE] = Int64GetDatum(nextval_internal(capture->sequence, false));
	values[ENTRY_XACT] = FullTransactionIdGetDatum(GetTopFullTransactionId());
	values[ENTRY_BEGAN] = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());
	values[ENTRY_AT] = TimestampTzGetDatum(GetCurrentTimestamp());
	simple_heap_insert(queue, heap_form_tuple(RelationGetDescr(queue), values, nulls));
}

static void
queue_change(Capture *capture, Relation queue, const TriggerData *event)
{
	Datum context = read_context(capture, event->tg_trigger);
	bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
	bool is_own;

	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
	{
		enqueue(capture, queue, 'I', context, event->tg_trigslot);
		return;
	}
	is_own =
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(event->tg_trigtuple->t_data));
	if (is_update && !is_own && keeps_key(capture, event))
	{
		enqueue(capture, queue, 'U', context, event->tg_newslot);
		return;
	}
	enqueue(capture, queue, is_own ? 'R' : 'D', context, event->tg_trigslot);
	if (is_update)
		enqueue(capture, queue, 'I', context, event->tg_newslot);
}

Datum
scd2_queue_change(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	Capture *capture;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(event->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(event->tg_event))
		refuse_call();
	capture = capture_for(event);
	if (OidIsValid(capture->queue))
	{
		Relation queue = table_open(capture->queue, NoLock);

		queue_change(capture, queue, event);
		table_close(queue, NoLock);
	}
	return PointerGetDatum(NULL);
}
