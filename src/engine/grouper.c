/*
 * grouper.c
 *	  Brings the source rows and the stored versions of each key together, in bounded memory.
 *
 * A hash table maps a key's bytes to a list of items, and drops source rows that have lost their
 * bucket. When memory is full it is emptied into a tuplesort, one record per key, so the sort
 * handles keys and not rows. The sort also decides which keys are equal despite their bytes.
 *
 * Dropping losers is only an economy. Rows that tie are kept, and winners.c has the last word.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "compat.h"
#include "engine/grouper.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#define MIN_BLOCK_SIZE (8 * 1024)
#define MAX_BLOCK_SIZE (1024 * 1024)

/* A key with more goes into several records, which keeps each far from the 1 GB limit. */
#define MAX_RECORD_SIZE (256 * 1024)

typedef struct KeyEntry
{
	struct KeyEntry *next; /* in order of arrival, which is also the order in memory */
	PackedRow *items;	   /* the latest arrival first */
	PackedRow *newest;	   /* the leader of the latest bucket */
						   /* A PackedKey follows. */
} KeyEntry;

#define ENTRY_KEY(entry) ((PackedKey *) ((KeyEntry *) (entry) + 1))

typedef struct KeySlot
{
	KeyEntry *entry;
	uint32 hash;
	char status;
} KeySlot;

/* For the leaders of earlier buckets, if rows come out of time order. */
typedef struct BucketId
{
	KeyEntry *entry;
	Instant start;
} BucketId;

typedef struct BucketSlot
{
	BucketId id;
	PackedRow *leader;
	char status;
} BucketSlot;

struct Grouper
{
	const Layout *layout;
	Calendar *buckets;
	MemoryContext context; /* for all of it */
	StringInfoData key;	   /* of the row at hand */
	StringInfoData others;
	Datum *values; /* scratch, for a whole row */
	bool *nulls;

	MemoryContext table_context;
	struct keys_hash *keys;
	struct leaders_hash *leaders;
	KeyEntry *first;
	KeyEntry **last;
	char *free_space;
	size_t free_bytes;
	size_t block_size;
	bool is_full;
	bool has_spilled;
	bool skips_new_keys;
	int64 key_count;

	Tuplesortstate *sort;
	TupleTableSlot *record_in;
	TupleTableSlot *record_out; /* the record that no group has taken yet */
	SortSupportData *key_order;
};

static inline bool
is_key_at_hand(const Grouper *grouper, const KeyEntry *entry)
{
	const PackedKey *key = ENTRY_KEY(entry);

	return key->size == (uint32) grouper->key.len &&
		   memcmp(key->data, grouper->key.data, key->size) == 0;
}

/* Lookups are always for the key at hand, with its hash supplied. */
#define SH_PREFIX keys
#define SH_ELEMENT_TYPE KeySlot
#define SH_KEY_TYPE KeyEntry *
#define SH_KEY entry
#define SH_HASH_KEY(table, key) 0
#define SH_EQUAL(table, a, b) is_key_at_hand((table)->private_data, a)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) (slot)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define SH_PREFIX leaders
#define SH_ELEMENT_TYPE BucketSlot
#define SH_KEY_TYPE BucketId
#define SH_KEY id
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) &(key), sizeof(BucketId))
#define SH_EQUAL(table, a, b) ((a).entry == (b).entry && (a).start == (b).start)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static void
reset_table(Grouper *grouper)
{
	MemoryContextReset(grouper->table_context);
	grouper->keys = keys_create(grouper->table_context, 64, grouper);
	grouper->leaders = leaders_create(grouper->table_context, 4, NULL);
	grouper->first = NULL;
	grouper->last = &grouper->first;
	grouper->free_bytes = 0;
	grouper->block_size = MIN_BLOCK_SIZE;
	grouper->is_full = false;
}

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
	initStringInfo(&grouper->key);
	initStringInfo(&grouper->others);
	grouper->values = palloc(layout->ncolumns * sizeof(Datum));
	grouper->nulls = palloc(layout->ncolumns * sizeof(bool));
	grouper->table_context = AllocSetContextCreate(context, "scd2 winners", ALLOCSET_DEFAULT_SIZES);
	reset_table(grouper);
	MemoryContextSwitchTo(previous);
	return grouper;
}

/* Items are never freed one by one, so they need no chunk headers. */
static inline void *
allocate(Grouper *grouper, size_t size)
{
	void *place;

	if (unlikely(size > grouper->free_bytes))
	{
		size_t limit = get_hash_memory_limit();

		grouper->free_bytes = Max(size, grouper->block_size);
		grouper->free_space = MemoryContextAlloc(grouper->table_context, grouper->free_bytes);
		if (grouper->block_size < Min(MAX_BLOCK_SIZE, limit / 16))
			grouper->block_size *= 2;
		grouper->is_full = MemoryContextMemAllocated(grouper->table_context, false) > limit;
	}
	place = grouper->free_space;
	grouper->free_space += size;
	grouper->free_bytes -= size;
	return place;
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

static void
spill(Grouper *grouper)
{
	StringInfo record = &grouper->others;

	grouper->has_spilled = true;
	grouper->skips_new_keys = false;
	if (grouper->sort == NULL)
		begin_sort(grouper);

	for (const KeyEntry *entry = grouper->first; entry != NULL; entry = entry->next)
	{
		record->len = VARHDRSZ;
		for (const PackedRow *item = entry->items; item != NULL; item = item->next)
		{
			appendBinaryStringInfoNT(record, (const char *) item, (int) ITEM_SIZE(item->size));
			if (item->next == NULL || record->len >= MAX_RECORD_SIZE)
			{
				SET_VARSIZE(record->data, record->len);
				put_record(grouper, entry, PointerGetDatum(record->data));
				record->len = VARHDRSZ;
			}
		}
	}
	reset_table(grouper);
}

/* Finds or makes a row's entry. Returns NULL for a key that is to be skipped. */
static inline KeyEntry *
find_entry(Grouper *grouper, const Datum *values, const bool *nulls)
{
	KeySlot *slot;
	KeyEntry *entry;
	uint32 hash;
	bool found;

	if (unlikely(grouper->is_full))
		spill(grouper);
	pack_key(grouper->layout, values, nulls, &grouper->key);
	hash = hash_bytes((const unsigned char *) grouper->key.data, grouper->key.len);

	if (grouper->skips_new_keys)
	{
		slot = keys_lookup_hash(grouper->keys, NULL, hash);
		return slot ? slot->entry : NULL;
	}
	slot = keys_insert_hash(grouper->keys, NULL, hash, &found);
	if (found)
		return slot->entry;

	entry = allocate(grouper, sizeof(KeyEntry) + PACKED_KEY_SIZE(grouper->key.len));
	*entry = (KeyEntry){0};
	ENTRY_KEY(entry)->size = grouper->key.len;
	memcpy(ENTRY_KEY(entry)->data, grouper->key.data, grouper->key.len);
	*grouper->last = entry;
	grouper->last = &entry->next;
	grouper->key_count++;
	return slot->entry = entry;
}

/* Appends an item with the data in grouper->others. */
static inline PackedRow *
add_item(Grouper *grouper, KeyEntry *entry, const PackedRow *header)
{
	uint32 size = grouper->others.len;
	PackedRow *item = allocate(grouper, ITEM_SIZE(size));

	/* The padding may reach a temporary file. */
	memset((char *) item + ITEM_SIZE(size) - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
	memcpy(item, header, offsetof(PackedRow, data));
	memcpy(item->data, grouper->others.data, size);
	item->size = size;
	item->next = entry->items;
	return entry->items = item;
}

/* Where the leader of a bucket is noted, or NULL if there is no need to. */
static inline PackedRow **
find_leader(Grouper *grouper, KeyEntry *entry, Instant bucket)
{
	BucketSlot *slot;
	bool found;

	if (entry->newest != NULL && bucket > entry->newest->bucket)
		entry->newest = NULL;
	if (entry->newest == NULL || bucket == entry->newest->bucket)
		return &entry->newest;

	slot = leaders_insert(grouper->leaders, (BucketId){entry, bucket}, &found);
	if (!found)
		slot->leader = NULL;
	return &slot->leader;
}

void
grouper_add_source(Grouper *grouper, const Datum *values, const bool *nulls, Instant at,
				   bool is_deletion)
{
	const Layout *layout = grouper->layout;
	KeyEntry *entry = find_entry(grouper, values, nulls);
	Instant bucket = bucket_of(grouper->buckets, at).start;
	ItemKind kind = is_deletion ? ITEM_DELETION : ITEM_ROW;
	StringInfo others = &grouper->others;
	PackedRow **place;
	PackedRow *leader;
	int order = 1;

	if (entry == NULL)
		return;
	place = find_leader(grouper, entry, bucket);
	leader = *place;
	if (leader != NULL && at <= leader->at)
	{
		if (at < leader->at)
			return;
		if (layout->norder > 0)
			unpack_others(layout, leader, grouper->values, grouper->nulls);
		order = compare_order(layout, values, nulls, grouper->values, grouper->nulls, false);
		if (order < 0)
			return;
	}

	pack_others(layout, values, nulls, others);
	if (order == 0 && leader->kind == kind && leader->size == (uint32) others->len &&
		memcmp(leader->data, others->data, others->len) == 0)
		return;

	if (order > 0 && leader != NULL && leader->room >= (uint32) others->len)
	{
		leader->at = at;
		leader->kind = kind;
		leader->size = others->len;
		memcpy(leader->data, others->data, others->len);
	}
	else
	{
		PackedRow header = {
			.at = at, .bucket = bucket, .room = MAXALIGN(others->len), .kind = kind};

		*place = add_item(grouper, entry, &header);
	}
}

void
grouper_add_stored(Grouper *grouper, const Datum *values, const bool *nulls,
				   const PackedRow *header)
{
	KeyEntry *entry = find_entry(grouper, values, nulls);

	if (entry == NULL)
		return;
	pack_others(grouper->layout, values, nulls, &grouper->others);
	add_item(grouper, entry, header);
}

/* Takes only the key's columns. */
void
grouper_add_wanted(Grouper *grouper, const Datum *values, const bool *nulls)
{
	KeyEntry *entry = find_entry(grouper, values, nulls);
	PackedRow header = {.kind = ITEM_WANTED};

	grouper->others.len = 0;
	add_item(grouper, entry, &header);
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
	grouper->skips_new_keys = grouper_is_exact(grouper);
}

/* After a spill, a key may be counted more than once. */
int64
grouper_key_count(const Grouper *grouper)
{
	return grouper->key_count;
}

static void
advance(Grouper *grouper)
{
	if (tuplesort_gettupleslot(grouper->sort, true, false, grouper->record_out, NULL))
		slot_getallattrs(grouper->record_out);
}

void
grouper_finish(Grouper *grouper, bool in_key_order)
{
	if (grouper_is_exact(grouper) && !in_key_order)
		return;

	if (grouper->has_spilled)
		spill(grouper);
	else
	{
		begin_sort(grouper);
		for (const KeyEntry *entry = grouper->first; entry != NULL; entry = entry->next)
			put_record(grouper, entry, Int64GetDatum((int64) (uintptr_t) entry));
	}
	tuplesort_performsort(grouper->sort);
	advance(grouper);
}

void
rows_append(RowArray *array, const PackedKey *key, const PackedRow *item)
{
	if (unlikely(array->count == array->capacity))
	{
		CHECK_FOR_INTERRUPTS();
		if (array->count >= MAX_KEY_ROWS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("one key has more than %d rows in the range", MAX_KEY_ROWS),
					errhint("Merge shorter ranges, with scd2.backfill for example."));
		array->capacity = Max(array->capacity * 2, 8);
		array->rows = array->rows ? repalloc_huge(array->rows, array->capacity * sizeof(Row))
								  : palloc(array->capacity * sizeof(Row));
	}
	array->rows[array->count++] = (Row){key, item, NULL, NULL};
}

static int
compare_times(const void *a, const void *b, void *arg)
{
	const PackedRow *x = ((const Row *) a)->item;
	const PackedRow *y = ((const Row *) b)->item;

	if (x->at == y->at)
		return (x->until > y->until) - (x->until < y->until);
	return x->at > y->at ? 1 : -1;
}

/* Puts rows in time order. Most often they come in exactly the opposite one. */
void
rows_sort(RowArray *array)
{
	Row *rows = array->rows;
	bool sorted = true;

	if (array->count < 2)
		return;
	for (int low = 0, high = array->count - 1; low < high; low++, high--)
	{
		Row row = rows[low];

		rows[low] = rows[high];
		rows[high] = row;
	}
	for (int i = 1; i < array->count && sorted; i++)
		sorted = rows[i - 1].item->at < rows[i].item->at;
	if (!sorted)
		qsort_interruptible(rows, array->count, sizeof(Row), compare_times, NULL);
}

static inline void
take_item(KeyGroup *group, const PackedKey *key, const PackedRow *item)
{
	if (item->kind == ITEM_WANTED)
		group->wanted = true;
	else
		rows_append(item_is_stored(item) ? &group->stored : &group->source, key, item);
}

static void
take_entry(KeyGroup *group, const KeyEntry *entry)
{
	group->key = ENTRY_KEY(entry);
	for (const PackedRow *item = entry->items; item != NULL; item = item->next)
		take_item(group, group->key, item);
}

/* Whether the next record has the group's key. Leaves the record's key at hand. */
static bool
record_belongs(Grouper *grouper, const KeyGroup *group)
{
	const Layout *layout = grouper->layout;
	TupleTableSlot *slot = grouper->record_out;

	if (TTS_EMPTY(slot) || (group->key != NULL && grouper_is_exact(grouper)))
		return false;
	if (grouper->has_spilled)
		pack_key(layout, slot->tts_values, slot->tts_isnull, &grouper->key);
	if (group->key == NULL)
		return true;
	if (layout->key_is_bytes)
		return group->key->size == (uint32) grouper->key.len &&
			   memcmp(group->key->data, grouper->key.data, grouper->key.len) == 0;

	unpack_key(layout, group->key, grouper->values, grouper->nulls);
	for (int i = 0; i < layout->nkeys; i++)
	{
		if (ApplySortComparator(grouper->values[i], grouper->nulls[i], slot->tts_values[i],
								slot->tts_isnull[i], &grouper->key_order[i]) != 0)
			return false;
	}
	return true;
}

static void
take_record(Grouper *grouper, KeyGroup *group)
{
	Datum content = grouper->record_out->tts_values[grouper->layout->nkeys];
	size_t size;
	char *items;

	if (!grouper->has_spilled)
	{
		take_entry(group, (const KeyEntry *) (uintptr_t) DatumGetInt64(content));
		return;
	}

	if (group->key == NULL || !grouper->layout->key_is_bytes)
		group->key = packed_key_copy(grouper->key.data, grouper->key.len);
	size = VARSIZE_ANY_EXHDR(DatumGetPointer(content));
	items = memcpy(palloc(size), VARDATA_ANY(DatumGetPointer(content)), size);
	for (char *next = items; next < items + size; next += ITEM_SIZE(((PackedRow *) next)->size))
		take_item(group, group->key, (PackedRow *) next);
}

/* Allocates the group in the current memory context. */
bool
grouper_next(Grouper *grouper, KeyGroup *group)
{
	CHECK_FOR_INTERRUPTS();
	*group = (KeyGroup){0};

	if (grouper->sort != NULL)
	{
		for (; record_belongs(grouper, group); advance(grouper))
			take_record(grouper, group);
	}
	else if (grouper->first != NULL)
	{
		take_entry(group, grouper->first);
		grouper->first = grouper->first->next;
	}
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
