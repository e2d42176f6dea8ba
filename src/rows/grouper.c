/*
 * grouper.c
 *	  Brings the source rows and the stored versions of each key together, in bounded memory.
 *
 * Rows go into a KeyTable. Whenever that is full it is emptied into the files of a Spill, and in
 * the end it takes those back one at a time. So each key is whole before anything is sorted, and
 * the sort handles keys and not rows. The sort also decides which keys are equal despite their
 * bytes. If that is not needed, and no order is asked for, there is no sort at all.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "miscadmin.h"
#include "rows/grouper.h"
#include "rows/key_sort.h"
#include "rows/key_table.h"
#include "rows/spill.h"
#include "utils/memutils.h"

/*
 * A table that fills up without meeting its keys again is of no use, and is bypassed for a
 * while.
 */
#define MIN_ROWS_PER_KEY 2
#define BYPASSED_TABLEFULS 16

/* Slots for all expected keys are made once one in so many has come. After a sieve, few may. */
#define CREDIBLE_SHARE 16

#define MAX_WAITING_BYTES (8 * 1024)

/* One key may have so many rows at any work_mem, and more if they fit at this size. */
#define MIN_KEY_ROWS 1000000
#define BYTES_PER_VERSION 200

struct Grouper
{
	const ColumnMap *map;
	Calendar *buckets;
	Share *share;		   /* or NULL */
	MemoryContext context; /* for all of it */
	StringInfoData buffer;
	StringInfoData waiting; /* records, until they make a batch */

	KeyTable *table;
	double expected_rows;
	double expected_keys; /* 0 once the table has been told */
	int64 rows_in_table;
	int64 rows_to_bypass;
	Spill *spill; /* NULL until the table has been full */
	KeySort *sort;

	/* Where the groups come from: a sort that follows a spill, or else the table. */
	const SortedKey *sorted; /* what no group has taken yet */
	KeyEntry **entries;
	int64 nentries;
	int64 position;
};

/* "buckets" is the calendar in whose buckets source rows compete. */
Grouper *
grouper_create(const ColumnMap *map, Calendar *buckets)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 grouper", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Grouper *grouper = palloc0(sizeof(Grouper));

	grouper->map = map;
	grouper->buckets = buckets;
	grouper->context = context;
	grouper->table = key_table_create(map);
	initStringInfo(&grouper->buffer);
	initStringInfo(&grouper->waiting);
	MemoryContextSwitchTo(previous);
	return grouper;
}

/* A grouper for the keys of a share, or for all if that is NULL. */
Grouper *
grouper_create_shared(const ColumnMap *map, Calendar *buckets, Share *share)
{
	Grouper *grouper = grouper_create(map, buckets);

	grouper->share = share;
	return grouper;
}

/* The share that the grouper was created for, or NULL. */
Share *
grouper_share(const Grouper *grouper)
{
	return grouper->share;
}

static void
list_entries(Grouper *grouper, bool skip_unchanged)
{
	grouper->entries = key_table_entries(grouper->table, skip_unchanged, &grouper->nentries);
	grouper->position = 0;
}

static inline KeyEntry *
next_entry(Grouper *grouper)
{
	CHECK_FOR_INTERRUPTS();
	key_table_prefetch(grouper->table, grouper->entries, grouper->position, grouper->nentries);
	return grouper->entries[grouper->position++];
}

/* Moves the listed entries to the sort, if it is to hold the rows, or else to the files. */
static void
move_entries(Grouper *grouper, bool to_sort)
{
	while (grouper->position < grouper->nentries)
	{
		KeyEntry *entry = next_entry(grouper);
		const PackedRow *rows = key_entry_take_rows(entry);

		for (int64 number = 0; rows != NULL; number++)
		{
			const Record *record = record_of_rows(ENTRY_KEY(entry), &rows, &grouper->buffer);
			RowReader reader = record_reader(record);

			CHECK_FOR_INTERRUPTS();
			if (to_sort)
				key_sort_put(grouper->sort, ENTRY_KEY(entry), number, reader.next,
							 reader.end - reader.next);
			else
				spill_write(grouper->spill, record);
		}
	}
}

static void
spill_table(Grouper *grouper)
{
	list_entries(grouper, false);
	move_entries(grouper, false);
	key_table_reset(grouper->table);
	grouper->table->skips_new_keys = false;
}

/* A key's chain is held whole, so one that would need far more memory than allowed is refused. */
static void
check_key_size(const ColumnMap *map, const PackedKey *key, int64 rows)
{
	int64 limit = Max(MIN_KEY_ROWS, (int64) (get_hash_memory_limit() / BYTES_PER_VERSION));
	Datum *values;
	bool *nulls;

	if (rows <= limit)
		return;
	values = palloc(map->nkeys * sizeof(Datum));
	nulls = palloc(map->nkeys * sizeof(bool));
	unpack_key(map, key, values, nulls);
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("key %s has more than %lld rows in the range", key_text(map, values, nulls),
				   (long long) limit),
			errdetail("The rows of one key are held in memory together, at about %d bytes each.",
					  BYTES_PER_VERSION),
			errhint("Merge shorter ranges, with scd2.backfill for example, or raise work_mem."));
}

/* A single key cannot be divided. */
static inline bool
table_overflows(const KeyTable *table)
{
	if (likely(!table->is_full))
		return false;
	if (table->count == 1 && table->rows > MIN_KEY_ROWS)
		check_key_size(table->map, ENTRY_KEY(table->first), table->rows);
	return table->count > 1;
}

static void
make_room(Grouper *grouper)
{
	if (grouper->spill == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(grouper->context);

		grouper->spill =
			spill_create(Max(grouper->expected_rows / (double) grouper->rows_in_table, 4));
		MemoryContextSwitchTo(previous);
	}
	if (grouper->rows_in_table < grouper->table->count * MIN_ROWS_PER_KEY)
		grouper->rows_to_bypass = grouper->rows_in_table * BYPASSED_TABLEFULS;
	grouper->rows_in_table = 0;
	spill_table(grouper);
}

/* Adds a run of records of one row each. With a share, they must be of this member's keys. */
void
grouper_add_records(Grouper *grouper, const char *records, size_t size)
{
	Assert(grouper->entries == NULL || grouper->spill != NULL);
	if (table_overflows(grouper->table))
		make_room(grouper);
	if (grouper->expected_keys > 0 &&
		(double) grouper->table->count * CREDIBLE_SHARE > grouper->expected_keys)
	{
		key_table_expect(grouper->table, grouper->expected_keys);
		grouper->expected_keys = 0;
	}
	if (grouper->rows_to_bypass > 0)
		grouper->rows_to_bypass -= spill_write_all(grouper->spill, records, size);
	else
		grouper->rows_in_table += key_table_add(grouper->table, records, size, grouper->buckets);
}

static void
settle(Grouper *grouper)
{
	if (grouper->waiting.len > 0)
		grouper_add_records(grouper, grouper->waiting.data, grouper->waiting.len);
	grouper->waiting.len = 0;
}

/*
 * Adds a row, with its values in the order of the map. "header" has its kind and times. A
 * ROW_DEFERRED_KEY needs only the values of the key.
 */
void
grouper_add(Grouper *grouper, const Datum *values, const bool *nulls, const PackedRow *header)
{
	if (grouper->share != NULL)
	{
		grouper->share->route(grouper->share, grouper, values, nulls, header);
		return;
	}
	record_append(grouper->map, values, nulls, header, &grouper->waiting);
	if (grouper->waiting.len >= MAX_WAITING_BYTES)
		settle(grouper);
}

/* Whether the hash table alone knows every key, and which keys are equal. */
bool
grouper_is_exact(const Grouper *grouper)
{
	return grouper->map->key_is_bytes && grouper->spill == NULL;
}

/* Says that rows of keys not seen so far are of no use. Some may still come back in groups. */
void
grouper_skip_new_keys(Grouper *grouper)
{
	settle(grouper);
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
	settle(grouper);
	grouper->table->pairs_unchanged = grouper->map->key_is_bytes;
}

/* Exempts some keys from both of those. The filter may grow until the first of them is called. */
void
grouper_keep_keys(Grouper *grouper, const KeyBloom *keys)
{
	grouper->table->kept = keys;
}

/* Announces rows to come, by an estimate. */
void
grouper_expect(Grouper *grouper, double rows)
{
	grouper->expected_rows += rows;
}

/* The same for source rows. A source that holds only the present has one for each key. */
void
grouper_expect_source(Grouper *grouper, double rows)
{
	grouper_expect(grouper, rows);
	if (grouper->map->def->strategy->has_as_of)
		grouper->expected_keys = rows;
}

/* After a spill it is an estimate. */
double
grouper_key_count(Grouper *grouper)
{
	settle(grouper);
	if (grouper->spill == NULL)
		return (double) grouper->table->count;
	return Max(spill_key_count(grouper->spill), (double) grouper->table->count);
}

/* Returns false if the file was too large, and has been divided. */
static bool
read_file(Grouper *grouper)
{
	const char *records;
	size_t size;
	bool is_divided = false;

	while ((size = spill_read(grouper->spill, &records)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (table_overflows(grouper->table) && spill_divide_file(grouper->spill))
		{
			spill_table(grouper);
			is_divided = true;
		}
		if (is_divided)
			spill_write_all(grouper->spill, records, size);
		else
			key_table_add(grouper->table, records, size, grouper->buckets);
	}
	return !is_divided;
}

/* Fills the table with all the rows of some more keys, if any are left. */
static bool
load_table(Grouper *grouper)
{
	while (grouper->spill != NULL && spill_next_file(grouper->spill))
	{
		key_table_reset(grouper->table);
		if (!read_file(grouper))
			continue;
		list_entries(grouper, grouper->table->pairs_unchanged);
		return true;
	}
	return false;
}

static void
sort_entries(Grouper *grouper)
{
	KeyEntry **entries = grouper->entries;
	const SortedKey *sorted;

	grouper->sort = key_sort_begin(grouper->map, work_mem);
	for (int64 i = 0; i < grouper->nentries; i++)
		key_sort_put(grouper->sort, ENTRY_KEY(entries[i]), (int64) (uintptr_t) entries[i], NULL, 0);
	key_sort_perform(grouper->sort);
	while ((sorted = key_sort_next(grouper->sort)) != NULL)
		*entries++ = (KeyEntry *) (uintptr_t) sorted->number;
	key_sort_end(grouper->sort);
}

static void
sort_rows(Grouper *grouper)
{
	/* A file mostly fills a small part of the table, so the sort can have the table's allowance. */
	grouper->sort =
		key_sort_begin(grouper->map, (int) Min(get_hash_memory_limit() / 1024, PG_INT32_MAX));
	while (load_table(grouper))
		move_entries(grouper, true);
	key_table_reset(grouper->table);
	key_sort_perform(grouper->sort);
	grouper->sorted = key_sort_next(grouper->sort);
}

/* Ends the adding of rows, and prepares for grouper_next(). */
void
grouper_finish(Grouper *grouper, bool in_key_order)
{
	MemoryContext previous = MemoryContextSwitchTo(grouper->context);

	settle(grouper);
	if (grouper->spill != NULL)
		spill_table(grouper);
	else
		list_entries(grouper, grouper->table->pairs_unchanged);

	if (in_key_order || !grouper->map->key_is_bytes)
	{
		if (grouper->spill != NULL)
			sort_rows(grouper);
		else
			sort_entries(grouper);
	}
	MemoryContextSwitchTo(previous);
}

static inline void
take_row(KeyGroup *group, const PackedRow *packed)
{
	if (packed->kind == ROW_DEFERRED_KEY)
		group->is_deferred = true;
	else if (packed->kind == ROW_UNCHANGED)
	{
		PackedRow *pair = palloc(2 * sizeof(PackedRow));

		split_unchanged(packed, &pair[0], &pair[1]);
		rows_append(&group->source, group->key, &pair[0]);
		rows_append(&group->stored, group->key, &pair[1]);
	}
	else if (packed_is_repeated(packed))
	{
		PackedRow *rows = palloc(packed->repeats * sizeof(PackedRow));

		for (int i = packed->repeats - 1; i >= 0; i--)
		{
			repeated_row(packed, i, &rows[i]);
			rows_append(&group->source, group->key, &rows[i]);
		}
	}
	else
		rows_append(packed_is_stored(packed) ? &group->stored : &group->source, group->key, packed);
}

/* These two add what comes next to the group, if it has the same key, and say whether it did. */
static bool
take_entry(Grouper *grouper, KeyGroup *group)
{
	const KeyEntry *entry;

	if (group->key != NULL &&
		(grouper->map->key_is_bytes || grouper->position == grouper->nentries ||
		 !key_sort_equal(grouper->sort, group->key,
						 ENTRY_KEY(grouper->entries[grouper->position]))))
		return false;
	while (grouper->position == grouper->nentries)
	{
		if (!load_table(grouper))
			return false;
	}

	entry = next_entry(grouper);
	group->key = ENTRY_KEY(entry);
	for (const PackedRow *packed = entry->rows; packed != NULL; packed = packed->next)
		take_row(group, packed);
	return true;
}

static bool
take_sorted(Grouper *grouper, KeyGroup *group)
{
	const SortedKey *sorted = grouper->sorted;
	const PackedKey *key;
	RowReader reader = {0};
	PackedRow row;

	if (sorted == NULL)
		return false;
	key = packed_key_create(grouper->map, sorted->values, sorted->nulls, &grouper->buffer);
	if (group->key != NULL && !key_sort_equal(grouper->sort, group->key, key))
		return false;

	group->key = key;
	reader.next = memcpy(palloc(sorted->size), sorted->bytes, sorted->size);
	reader.end = reader.next + sorted->size;
	while (record_next_row(&reader, &row))
		take_row(group, memcpy(palloc(sizeof(PackedRow)), &row, sizeof(PackedRow)));
	grouper->sorted = key_sort_next(grouper->sort);
	return true;
}

/* Allocates the group in the current memory context. It lasts until the next call at most. */
bool
grouper_next(Grouper *grouper, KeyGroup *group)
{
	bool rows_are_sorted = grouper->spill != NULL && grouper->sort != NULL;

	*group = (KeyGroup){0};
	while (rows_are_sorted ? take_sorted(grouper, group) : take_entry(grouper, group))
		;
	if (unlikely(group->source.count + group->stored.count > MIN_KEY_ROWS))
		check_key_size(grouper->map, group->key, group->source.count + group->stored.count);
	rows_sort(&group->source);
	rows_sort(&group->stored);
	return group->key != NULL;
}

/* Frees the grouper and its files. */
void
grouper_destroy(Grouper *grouper)
{
	if (grouper->sort != NULL)
		key_sort_end(grouper->sort);
	if (grouper->spill != NULL)
		spill_destroy(grouper->spill);
	MemoryContextDelete(grouper->context);
}
