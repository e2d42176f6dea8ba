/*
 * grouper.c
 *	  Brings the source rows and the stored versions of each key together, in bounded memory.
 *
 * Rows go into a KeyTable. When that is full it is emptied into a tuplesort, one record per key, so
 * the sort handles keys and not rows. The sort also decides which keys are equal despite their
 * bytes. If neither is needed, and no order is asked for, there is no sort at all.
 */
#include "postgres.h"

#include "compat.h"
#include "engine/grouper.h"
#include "engine/key_table.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

/* A key with more goes into several records, which keeps each far from the 1 GB limit. */
#define MAX_RECORD_SIZE (256 * 1024)

struct Grouper
{
	const Layout *layout;
	Calendar *buckets;
	MemoryContext context; /* for all of it */
	KeyTable *table;
	int64 spilled_keys;
	bool has_spilled;
	StringInfoData buffer;
	Datum *values; /* scratch, for a key */
	bool *nulls;

	Tuplesortstate *sort;
	TupleTableSlot *record_in;
	TupleTableSlot *record_out; /* the record that no group has taken yet */
	SortSupportData *key_order;

	/* Where the groups come from, if nothing was spilled. */
	KeyEntry **entries;
	int64 position;
};

/* "buckets" is the calendar in whose buckets source rows compete. */
Grouper *
grouper_create(const Layout *layout, Calendar *buckets)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 grouper", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Grouper *grouper = palloc0(sizeof(Grouper));

	grouper->layout = layout;
	grouper->buckets = buckets;
	grouper->context = context;
	grouper->table = key_table_create(layout);
	initStringInfo(&grouper->buffer);
	grouper->values = palloc(layout->nkeys * sizeof(Datum));
	grouper->nulls = palloc(layout->nkeys * sizeof(bool));
	MemoryContextSwitchTo(previous);
	return grouper;
}

/* A record has the key's columns, and then either its items or the address of its entry. */
static void
begin_sort(Grouper *grouper)
{
	int nkeys = grouper->layout->nkeys;
	MemoryContext previous = MemoryContextSwitchTo(grouper->context);
	TupleDesc desc = CreateTemplateTupleDesc(nkeys + 1);
	AttrNumber *attnums = palloc(nkeys * sizeof(AttrNumber));
	Oid *operators = palloc(nkeys * sizeof(Oid));
	Oid *collations = palloc(nkeys * sizeof(Oid));

	grouper->key_order = palloc0(nkeys * sizeof(SortSupportData));
	for (int i = 0; i < nkeys; i++)
	{
		ColumnType type = grouper->layout->columns[i].type;

		TupleDescInitEntry(desc, i + 1, NULL, type.type, -1, 0);
		attnums[i] = i + 1;
		operators[i] = lookup_type_cache(type.type, TYPECACHE_LT_OPR)->lt_opr;
		collations[i] = type.collation;
		grouper->key_order[i].ssup_cxt = grouper->context;
		grouper->key_order[i].ssup_collation = type.collation;
		PrepareSortSupportFromOrderingOp(operators[i], &grouper->key_order[i]);
	}
	TupleDescInitEntry(desc, nkeys + 1, NULL, grouper->has_spilled ? BYTEAOID : INT8OID, -1, 0);

	grouper->sort =
		tuplesort_begin_heap(desc, nkeys, attnums, operators, collations,
							 palloc0(nkeys * sizeof(bool)), work_mem, NULL, TUPLESORT_NONE);
	grouper->record_in = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	grouper->record_out = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(previous);
}

static void
put_record(Grouper *grouper, const KeyEntry *entry, Datum content)
{
	TupleTableSlot *slot = ExecClearTuple(grouper->record_in);
	int nkeys = grouper->layout->nkeys;

	CHECK_FOR_INTERRUPTS();
	unpack_key(grouper->layout, ENTRY_KEY(entry), slot->tts_values, slot->tts_isnull);
	slot->tts_values[nkeys] = content;
	slot->tts_isnull[nkeys] = false;
	tuplesort_puttupleslot(grouper->sort, ExecStoreVirtualTuple(slot));
}

/* In a record, a row's data follows it, unless its pointer is NULL and the last data serves. */
static void
spill_entry(Grouper *grouper, const KeyEntry *entry)
{
	static const char padding[MAXIMUM_ALIGNOF] = {0};
	StringInfo record = &grouper->buffer;
	const char *last_data = NULL;

	record->len = VARHDRSZ;
	for (const PackedRow *item = entry->items; item != NULL; item = item->next)
	{
		PackedRow header = *item;

		if (item->data == last_data)
			header.data = NULL;
		appendBinaryStringInfoNT(record, (const char *) &header, sizeof(header));
		if (item->data != last_data)
		{
			appendBinaryStringInfoNT(record, item->data, (int) item->size);
			appendBinaryStringInfoNT(record, padding, (int) (MAXALIGN(item->size) - item->size));
		}
		last_data = item->data;

		if (item->next == NULL || record->len >= MAX_RECORD_SIZE)
		{
			SET_VARSIZE(record->data, record->len);
			put_record(grouper, entry, PointerGetDatum(record->data));
			record->len = VARHDRSZ;
			last_data = NULL;
		}
	}
}

static void
spill(Grouper *grouper)
{
	KeyTable *table = grouper->table;
	KeyEntry **entries = key_table_entries(table, false);

	grouper->has_spilled = true;
	if (grouper->sort == NULL)
		begin_sort(grouper);
	for (int64 i = 0; i < table->count; i++)
	{
		key_table_prefetch(entries, i, table->count);
		spill_entry(grouper, entries[i]);
	}
	grouper->spilled_keys += table->count;
	key_table_reset(table);
	table->skips_new_keys = false;
}

/* "header" has the row's kind and times. An ITEM_WANTED needs only the values of the key. */
void
grouper_add(Grouper *grouper, const Datum *values, const bool *nulls, const PackedRow *header)
{
	if (unlikely(grouper->table->is_full))
		spill(grouper);
	key_table_add(grouper->table, values, nulls, header);
}

void
grouper_add_source(Grouper *grouper, const Datum *values, const bool *nulls, Instant at,
				   bool is_deletion)
{
	PackedRow header = {.at = at,
						.bucket = bucket_of(grouper->buckets, at).start,
						.kind = is_deletion ? ITEM_DELETION : ITEM_ROW};

	grouper_add(grouper, values, nulls, &header);
}

/* Whether the hash table alone knows every key, and which keys are equal. */
bool
grouper_is_exact(const Grouper *grouper)
{
	return grouper->layout->key_is_bytes && !grouper->has_spilled;
}

/* Says that rows of keys not seen so far are of no use. Some may still come back in groups. */
void
grouper_skip_new_keys(Grouper *grouper)
{
	key_table_settle(grouper->table);
	grouper->table->skips_new_keys = grouper_is_exact(grouper);
}

/*
 * For current state, between the source and the target: says that a key whose only row equals its
 * only stored row, an open version, is of no use. Some may still come back in groups.
 */
void
grouper_skip_unchanged(Grouper *grouper)
{
	Assert(grouper->buckets->grain == GRAIN_ALL);
	key_table_settle(grouper->table);
	grouper->table->pairs_unchanged = true;
}

void
grouper_expect_keys(Grouper *grouper, double keys)
{
	key_table_expect(grouper->table, keys);
}

/* After a spill, a key may be counted more than once. */
int64
grouper_key_count(Grouper *grouper)
{
	key_table_settle(grouper->table);
	return grouper->spilled_keys + grouper->table->count;
}

static bool
advance(Grouper *grouper)
{
	if (!tuplesort_gettupleslot(grouper->sort, true, false, grouper->record_out, NULL))
		return false;
	slot_getallattrs(grouper->record_out);
	return true;
}

static void
sort_entries(Grouper *grouper)
{
	KeyEntry **entries = grouper->entries;

	begin_sort(grouper);
	for (int64 i = 0; i < grouper->table->count; i++)
		put_record(grouper, entries[i], Int64GetDatum((int64) (uintptr_t) entries[i]));
	tuplesort_performsort(grouper->sort);

	for (int64 i = 0; advance(grouper); i++)
	{
		CHECK_FOR_INTERRUPTS();
		entries[i] = (KeyEntry *) (uintptr_t) DatumGetInt64(
			grouper->record_out->tts_values[grouper->layout->nkeys]);
	}
	tuplesort_end(grouper->sort);
	grouper->sort = NULL;
}

void
grouper_finish(Grouper *grouper, bool in_key_order)
{
	if (grouper->has_spilled)
	{
		spill(grouper);
		tuplesort_performsort(grouper->sort);
		advance(grouper);
		return;
	}
	grouper->entries = key_table_entries(grouper->table, grouper->table->pairs_unchanged &&
															 grouper_is_exact(grouper));
	if (in_key_order || !grouper->layout->key_is_bytes)
		sort_entries(grouper);
}

static bool
keys_are_equal(Grouper *grouper, const PackedKey *a, const PackedKey *b)
{
	const Layout *layout = grouper->layout;
	Datum *values;
	bool *nulls;

	if (layout->key_is_bytes)
		return same_packed_key(a, b);

	values = palloc(layout->nkeys * sizeof(Datum));
	nulls = palloc(layout->nkeys * sizeof(bool));
	unpack_key(layout, a, grouper->values, grouper->nulls);
	unpack_key(layout, b, values, nulls);
	for (int i = 0; i < layout->nkeys; i++)
	{
		if (ApplySortComparator(grouper->values[i], grouper->nulls[i], values[i], nulls[i],
								&grouper->key_order[i]) != 0)
			return false;
	}
	return true;
}

static inline void
take_item(KeyGroup *group, const PackedRow *item)
{
	if (item->kind == ITEM_WANTED)
		group->wanted = true;
	else if (item->kind == ITEM_UNCHANGED)
	{
		PackedRow *pair = palloc(2 * sizeof(PackedRow));

		split_unchanged(item, &pair[0], &pair[1]);
		rows_append(&group->source, group->key, &pair[0]);
		rows_append(&group->stored, group->key, &pair[1]);
	}
	else
		rows_append(item_is_stored(item) ? &group->stored : &group->source, group->key, item);
}

/* These two add what comes next to the group, if it has the same key, and say whether it did. */
static bool
take_entry(Grouper *grouper, KeyGroup *group)
{
	const KeyEntry *entry;

	if (grouper->position == grouper->table->count)
		return false;
	entry = grouper->entries[grouper->position];
	if (group->key != NULL &&
		(grouper->layout->key_is_bytes || !keys_are_equal(grouper, group->key, ENTRY_KEY(entry))))
		return false;

	key_table_prefetch(grouper->entries, grouper->position++, grouper->table->count);
	group->key = ENTRY_KEY(entry);
	for (const PackedRow *item = entry->items; item != NULL; item = item->next)
		take_item(group, item);
	return true;
}

static bool
take_record(Grouper *grouper, KeyGroup *group)
{
	TupleTableSlot *slot = grouper->record_out;
	const char *last_data = NULL;
	const PackedKey *key;
	Pointer content;
	char *next;
	char *end;

	if (TTS_EMPTY(slot))
		return false;
	key = packed_key_create(grouper->layout, slot->tts_values, slot->tts_isnull, &grouper->buffer);
	if (group->key != NULL && !keys_are_equal(grouper, group->key, key))
		return false;

	group->key = key;
	content = DatumGetPointer(slot->tts_values[grouper->layout->nkeys]);
	next = memcpy(palloc(VARSIZE_ANY_EXHDR(content)), VARDATA_ANY(content),
				  VARSIZE_ANY_EXHDR(content));
	for (end = next + VARSIZE_ANY_EXHDR(content); next < end;)
	{
		PackedRow *item = (PackedRow *) next;

		next += sizeof(PackedRow);
		if (item->data != NULL)
		{
			last_data = next;
			next += MAXALIGN(item->size);
		}
		item->data = last_data;
		take_item(group, item);
	}
	advance(grouper);
	return true;
}

/* Allocates the group in the current memory context. */
bool
grouper_next(Grouper *grouper, KeyGroup *group)
{
	*group = (KeyGroup){0};
	while (grouper->has_spilled ? take_record(grouper, group) : take_entry(grouper, group))
		CHECK_FOR_INTERRUPTS();
	rows_sort(&group->source);
	rows_sort(&group->stored);
	return group->key != NULL;
}

void
grouper_destroy(Grouper *grouper)
{
	if (grouper->sort != NULL)
		tuplesort_end(grouper->sort);
	MemoryContextDelete(grouper->context);
}
