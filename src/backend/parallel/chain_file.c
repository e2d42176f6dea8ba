/*
 * chain_file.c
 *	  A member's results in a temporary file or a queue, and the merging of all of them by key.
 *
 * A file holds chains and deferred keys, in the order in which the member met them, and then its
 * outcome. Values that are toasted stay where they are: the leader has the same snapshot.
 */
#include "postgres.h"

#include <fcntl.h>

#include "backend/parallel/team.h"
#include "base/json.h"
#include "base/progress.h"
#include "job/job_json.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "rows/key_sort.h"
#include "rows/pack.h"
#include "utils/memutils.h"

typedef enum ItemKind
{
	ITEM_PART, /* the start of a long chain, which the next item continues */
	ITEM_CHAIN,
	ITEM_DEFERRED_KEY,
	ITEM_OUTCOME
} ItemKind;

typedef struct ItemHead
{
	uint64 size; /* of what follows */
	uint64 kind;
} ItemHead;

#define MAX_PART_SIZE (16 * 1024 * 1024)

/*
 * A chain is its Chain, its stored rows, and its versions. Each version is followed by those of its
 * rows that are not stored ones. A row is this, its data, and its key, unless that of the row
 * before serves.
 */
typedef struct FiledRow
{
	Instant at;
	Instant until;
	Instant start;
	uint32 size;
	Oid table;
	ItemPointerData tid;
	uint8 kind;
	uint8 flags;
} FiledRow;

/* Among its flags. */
#define KEY_FOLLOWS 0x80

/* In place of a version's pointer to a row. Anything else is a position among the stored rows. */
#define ROW_IS_NULL (-1)
#define ROW_FOLLOWS (-2)

typedef struct Encoder
{
	Member *member;
	const Chain *chain;
	const PackedKey *key;
} Encoder;

typedef struct Input
{
	BufFile *file;
	shm_mq_handle *queue;  /* in place of that */
	MemoryContext context; /* for the chain at hand */
	Chain chain;
	Datum *key;
	bool *key_nulls;
} Input;

struct ChainMerge
{
	const Job *job;
	const ChainSink *sink;
	Outcome *outcome;
	DeferredKeys *deferred;
	SortSupport order;
	MemoryContext context;

	List *unread; /* Inputs that have yet to enter the heap */
	binaryheap *heap;
	Input *own; /* for the key of the leader's chain */
};

static char *
file_name(int place)
{
	return psprintf("chains%d", place);
}

/* Creates the file of a place. */
BufFile *
chain_file_create(SharedFileSet *files, int place)
{
	return BufFileCreateFileSet(&files->fs, file_name(place));
}

static void
put_bytes(Member *member, void *data, size_t size)
{
	if (member->queue != NULL)
		chain_queue_write(member->queue, data, size);
	else
		BufFileWrite(member->output, data, size);
}

static void
put_item(Member *member, ItemKind kind)
{
	put_bytes(member, &(ItemHead){member->item.len, kind}, sizeof(ItemHead));
	put_bytes(member, member->item.data, member->item.len);
	member->item.len = 0;
}

static pg_attribute_always_inline void
encode(Member *member, const void *data, size_t size)
{
	Packer out = packer_begin(member->job->map, &member->item);

	packer_make_room(&out, size);
	memcpy(packer_take(&out, size), data, size);
	packer_pad_to(&out, MAXALIGN(out.next));
	packer_end(&out);
}

static void
encode_row(Encoder *out, const Row *row)
{
	Member *member = out->member;
	const PackedRow *packed = row->packed;
	bool has_key = out->key == NULL || !same_packed_key(out->key, row->key);
	FiledRow head = {packed->at,		   packed->until,
					 packed_start(packed), packed->size,
					 packed->table,		   packed->tid,
					 packed->kind,		   packed->flags | (has_key ? KEY_FOLLOWS : 0)};
	const char *data = packed->data;

	CHECK_FOR_INTERRUPTS();
	if (member->item.len > MAX_PART_SIZE)
		put_item(member, ITEM_PART);
	if (row->is_derived)
	{
		member->repacked.len = 0;
		pack_others(member->job->map, row->values, row->nulls, packed->at, &member->repacked);
		data = member->repacked.data;
		head.size = member->repacked.len;
	}
	encode(member, &head, sizeof(head));
	encode(member, data, head.size);
	if (has_key)
		encode(member, row->key, offsetof(PackedKey, data) + row->key->size);
	out->key = row->key;
}

static inline intptr_t
row_number(const Chain *chain, const Row *row)
{
	uintptr_t offset = (uintptr_t) row - (uintptr_t) chain->stored.rows;

	if (row == NULL)
		return ROW_IS_NULL;
	return offset < chain->stored.count * sizeof(Row) ? (intptr_t) (offset / sizeof(Row))
													  : ROW_FOLLOWS;
}

static void
encode_version(Encoder *out, Version version)
{
	Row *rows[] = {version.row, version.kept, version.stored};

	version.row = (Row *) row_number(out->chain, version.row);
	version.kept = (Row *) row_number(out->chain, version.kept);
	version.stored = (Row *) row_number(out->chain, version.stored);
	encode(out->member, &version, sizeof(Version));
	for (size_t i = 0; i < lengthof(rows); i++)
	{
		if (row_number(out->chain, rows[i]) == ROW_FOLLOWS)
			encode_row(out, rows[i]);
	}
}

/* A ChainCallback. Only a listing of versions has a use for chains that need no write. */
void
chain_file_put_chain(void *arg, const Chain *chain)
{
	Member *member = arg;
	Encoder out = {member, chain};

	if (member->job->purpose == PURPOSE_VERSIONS ? chain->count == 0 : !chain_has_changes(chain))
		return;
	encode(member, chain, sizeof(Chain));
	for (int i = 0; i < chain->stored.count; i++)
		encode_row(&out, &chain->stored.rows[i]);
	for (int i = 0; i < chain->count; i++)
		encode_version(&out, chain->versions[i]);
	put_item(member, ITEM_CHAIN);
}

/* A Share's defer. */
void
chain_file_put_key(Share *share, const PackedKey *key, TimeRange needed)
{
	Member *member = (Member *) share;

	encode(member, &needed, sizeof(needed));
	encode(member, key, offsetof(PackedKey, data) + key->size);
	put_item(member, ITEM_DEFERRED_KEY);
}

/* Ends a member's file. */
void
chain_file_close(Member *member, const Outcome *outcome)
{
	StringInfo json = json_begin();
	char *text;

	outcome_to_json(member->job, outcome, json);
	text = json_text(json_end(json));
	encode(member, text, strlen(text) + 1);
	put_item(member, ITEM_OUTCOME);
	if (member->queue != NULL)
		shm_mq_detach(member->queue);
	else
		BufFileClose(member->output);
}

typedef struct Decoder
{
	char *next;
	const PackedKey *key;
} Decoder;

static inline void *
decode(Decoder *in, size_t size)
{
	in->next += MAXALIGN(size);
	return in->next - MAXALIGN(size);
}

static inline Row *
decode_row(Decoder *in, Row *row, MovedRow *place)
{
	const FiledRow *head = decode(in, sizeof(FiledRow));

	*place = (MovedRow){{.data = decode(in, head->size),
						 .at = head->at,
						 .until = head->until,
						 .table = head->table,
						 .size = head->size,
						 .tid = head->tid,
						 .kind = head->kind,
						 .flags = head->flags & ~KEY_FOLLOWS},
						head->start};
	if (head->flags & KEY_FOLLOWS)
		in->key = decode(in, PACKED_KEY_SIZE(((PackedKey *) in->next)->size));
	*row = (Row){in->key, &place->packed};
	return row;
}

static inline Row *
find_row(Decoder *in, const Chain *chain, const Row *number)
{
	Row *row;

	if ((intptr_t) number != ROW_FOLLOWS)
		return (intptr_t) number == ROW_IS_NULL ? NULL : &chain->stored.rows[(intptr_t) number];
	row = palloc(sizeof(Row) + sizeof(MovedRow));
	return decode_row(in, row, (MovedRow *) (row + 1));
}

/* The chain points into the bytes, and has only what a sink needs. Returns its key. */
static const PackedKey *
decode_chain(const ColumnMap *map, char *bytes, Chain *chain)
{
	Decoder in = {bytes};
	const Chain *head = decode(&in, sizeof(Chain));
	int nstored = head->stored.count;
	MovedRow *places = palloc_rows(nstored, sizeof(MovedRow));

	*chain = (Chain){.map = map,
					 .versions = palloc_rows(head->count, sizeof(Version)),
					 .count = head->count,
					 .stored = {palloc_rows(nstored, sizeof(Row)), nstored, nstored},
					 .is_whole = head->is_whole,
					 .has_source_rows = head->has_source_rows};
	for (int i = 0; i < nstored; i++)
		decode_row(&in, &chain->stored.rows[i], &places[i]);
	for (Version *version = chain->versions; version < chain->versions + chain->count; version++)
	{
		*version = *(Version *) decode(&in, sizeof(Version));
		version->row = find_row(&in, chain, version->row);
		version->kept = find_row(&in, chain, version->kept);
		version->stored = find_row(&in, chain, version->stored);
	}
	return in.key;
}

static void
read_exactly(Input *input, void *place, size_t size)
{
	if (input->queue != NULL)
		chain_queue_read(input->queue, place, size);
	else if (BufFileRead(input->file, place, size) != size)
		ereport(ERROR, errcode_for_file_access(), errmsg("unexpected end of temporary file"));
}

/* Reads an item, joined from its parts, in place of the last one. */
static ItemKind
read_item(Input *input, char **bytes)
{
	size_t size = 0;
	ItemHead head;

	MemoryContextReset(input->context);
	do
	{
		CHECK_FOR_INTERRUPTS();
		read_exactly(input, &head, sizeof(head));
		*bytes = size > 0 ? repalloc_huge(*bytes, size + head.size)
						  : MemoryContextAllocHuge(input->context, head.size);
		read_exactly(input, *bytes + size, head.size);
		size += head.size;
	} while (head.kind == ITEM_PART);
	return (ItemKind) head.kind;
}

/* Reads on to a file's next chain. At the end it adds up the outcome, and returns false. */
static bool
advance(ChainMerge *merge, Input *input)
{
	for (;;)
	{
		MemoryContext previous;
		char *bytes;

		switch (read_item(input, &bytes))
		{
			case ITEM_CHAIN:
				previous = MemoryContextSwitchTo(input->context);
				unpack_key(merge->job->map, decode_chain(merge->job->map, bytes, &input->chain),
						   input->key, input->key_nulls);
				MemoryContextSwitchTo(previous);
				return true;
			case ITEM_DEFERRED_KEY:
				deferred_keys_add(merge->deferred, (PackedKey *) (bytes + sizeof(TimeRange)),
								  *(TimeRange *) bytes);
				break;
			default:
				outcome_add(merge->job, json_parse(bytes), merge->outcome);
				if (input->file != NULL)
					BufFileClose(input->file);
				MemoryContextDelete(input->context);
				return false;
		}
	}
}

/* The heap gives its greatest element first. */
static int
compare_inputs(Datum a, Datum b, void *arg)
{
	const ChainMerge *merge = arg;
	const Input *x = (Input *) DatumGetPointer(a);
	const Input *y = (Input *) DatumGetPointer(b);
	MemoryContext previous = MemoryContextSwitchTo(x->context);
	int order = 0;

	for (int i = 0; i < merge->job->map->nkeys && order == 0; i++)
		order = ApplySortComparator(y->key[i], y->key_nulls[i], x->key[i], x->key_nulls[i],
									&merge->order[i]);
	MemoryContextSwitchTo(previous);
	return order;
}

static Input *
create_input(const ChainMerge *merge)
{
	Input *input = palloc0(sizeof(Input));

	input->context = AllocSetContextCreate(merge->context, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	input->key = palloc(merge->job->map->ncolumns * sizeof(Datum));
	input->key_nulls = palloc(merge->job->map->ncolumns * sizeof(bool));
	return input;
}

/* Begins to give the sink the members' chains, which are in key order if each member's are. */
ChainMerge *
chain_merge_begin(const Job *job, const ChainSink *sink, Outcome *outcome, DeferredKeys *deferred)
{
	ChainMerge *merge = palloc(sizeof(ChainMerge));

	*merge = (ChainMerge){
		job, sink, outcome, deferred, key_order_create(job->map), CurrentMemoryContext};
	merge->own = create_input(merge);
	return merge;
}

/* Adds the file of a place, which must be complete. */
void
chain_merge_add_file(ChainMerge *merge, SharedFileSet *files, int place)
{
	Input *input = create_input(merge);

	input->file = BufFileOpenFileSet(&files->fs, file_name(place), O_RDONLY, false);
	merge->unread = lappend(merge->unread, input);
}

/* Adds a worker's queue. It is not read until a chain is needed. */
void
chain_merge_add_queue(ChainMerge *merge, shm_mq_handle *queue)
{
	Input *input = create_input(merge);

	input->queue = queue;
	merge->unread = lappend(merge->unread, input);
}

/* Gives the sink the inputs' chains that come before the key of "limit", or all if that is NULL. */
static void
deliver_before(ChainMerge *merge, const Input *limit)
{
	MemoryContext previous = MemoryContextSwitchTo(merge->context);
	int64 count = 0;
	ListCell *cell;

	if (merge->heap == NULL)
	{
		merge->heap = binaryheap_allocate(list_length(merge->unread), compare_inputs, merge);
		foreach(cell, merge->unread)
		{
			if (advance(merge, lfirst(cell)))
				binaryheap_add(merge->heap, PointerGetDatum(lfirst(cell)));
		}
		merge->unread = NIL;
	}
	while (!binaryheap_empty(merge->heap))
	{
		Input *input = (Input *) DatumGetPointer(binaryheap_first(merge->heap));

		if (limit == NULL)
			progress_count(++count);
		else if (compare_inputs(PointerGetDatum(limit), PointerGetDatum(input), merge) > 0)
			break;
		MemoryContextSwitchTo(input->context);
		merge->sink->put(merge->sink->arg, &input->chain);
		MemoryContextSwitchTo(merge->context);
		if (advance(merge, input))
			binaryheap_replace_first(merge->heap, PointerGetDatum(input));
		else
			binaryheap_remove_first(merge->heap);
	}
	MemoryContextSwitchTo(previous);
}

/* A ChainCallback for the leader's own chains, which join those of the inputs at their place. */
void
chain_merge_put(void *arg, const Chain *chain)
{
	ChainMerge *merge = arg;
	Input *own = merge->own;

	if (chain->count == 0 && chain->stored.count == 0)
		return;
	MemoryContextReset(own->context);
	unpack_key(merge->job->map,
			   chain->stored.count > 0 ? chain->stored.rows[0].key : chain->versions[0].row->key,
			   own->key, own->key_nulls);
	deliver_before(merge, own);
	merge->sink->put(merge->sink->arg, chain);
}

/* Reads the inputs to their ends. Others may be added afterwards. */
void
chain_merge_drain(ChainMerge *merge)
{
	deliver_before(merge, NULL);
	binaryheap_free(merge->heap);
	merge->heap = NULL;
}
