/*
 * spill.c
 *	  Temporary files of records, divided by a hash of the key, so that each can be grouped alone.
 *
 * As in a hash join, a file that proves too large is divided again. The records of one key always
 * stay in the order in which they were written.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/hyperloglog.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "rows/spill.h"
#include "storage/buffile.h"

#define MIN_FILES 8
/* Well below the default max_files_per_process, beyond which each write would reopen its file. */
#define MAX_FILES 512
/* Only keys with equal hashes stay together for so long. */
#define MAX_DEPTH 16
#define KEY_COUNT_BITS 10

typedef struct SpillFile
{
	BufFile *file; /* NULL until its first record */
	int depth;
	int64 size;
} SpillFile;

struct Spill
{
	MemoryContext context;
	hyperLogLogState keys;

	SpillFile *writing; /* a power of two of them, or NULL */
	uint32 nwriting;
	List *waiting; /* a stack, which keeps few files open */
	SpillFile reading;
	int64 bytes_read;
	StringInfoData buffer;
};

/* "tablefuls" says how many times the records are expected to fill the memory for keys. */
static void
begin_files(Spill *spill, double tablefuls, int depth)
{
	/* Their buffers may take half of that memory. */
	double most = Min(MAX_FILES, (double) get_hash_memory_limit() / 2 / BLCKSZ);

	/* Files far below the limit seldom overflow, and their tables stay in the CPU's cache. */
	spill->nwriting = pg_prevpower2_32((uint32) Max(MIN_FILES, Min(tablefuls * 8, most)));
	spill->writing = MemoryContextAllocZero(spill->context, spill->nwriting * sizeof(SpillFile));
	for (uint32 i = 0; i < spill->nwriting; i++)
		spill->writing[i].depth = depth;
}

/* Begins the files. "tablefuls" is how many times the records are expected to fill the memory. */
Spill *
spill_create(double tablefuls)
{
	Spill *spill = palloc0(sizeof(Spill));

	spill->context = CurrentMemoryContext;
	initHyperLogLog(&spill->keys, KEY_COUNT_BITS);
	initStringInfo(&spill->buffer);
	begin_files(spill, tablefuls, 0);
	return spill;
}

/* Adds a record to the file of its key. */
void
spill_write(Spill *spill, const Record *record)
{
	uint32 hash = key_hash(RECORD_KEY(record), record->key_size);
	SpillFile *file = spill->writing;

	if (file->depth == 0)
		addHyperLogLog(&spill->keys, hash);
	/* Mixing anew keeps the choice apart from earlier ones, and from the hash table's. */
	file += murmurhash32(hash + file->depth) & (spill->nwriting - 1);
	if (unlikely(file->file == NULL))
	{
		MemoryContext previous = MemoryContextSwitchTo(spill->context);

		file->file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(previous);
	}
	BufFileWrite(file->file, unconstify(Record *, record), record->size);
	file->size += record->size;
}

/* Does that for a run of records, and returns their number. */
int64
spill_write_all(Spill *spill, const char *records, size_t size)
{
	const Record *end = (const Record *) (records + size);
	int64 count = 0;

	for (const Record *record = (const Record *) records; record < end; count++)
	{
		spill_write(spill, record);
		record = record_after(record);
	}
	return count;
}

/* An estimate. */
double
spill_key_count(Spill *spill)
{
	return estimateHyperLogLog(&spill->keys);
}

static void
end_files(Spill *spill)
{
	MemoryContext previous = MemoryContextSwitchTo(spill->context);

	if (spill->reading.file != NULL)
		BufFileClose(spill->reading.file);
	spill->reading.file = NULL;
	for (uint32 i = 0; i < spill->nwriting; i++)
	{
		if (spill->writing[i].file != NULL)
			spill->waiting = lappend(spill->waiting, memcpy(palloc(sizeof(SpillFile)),
															&spill->writing[i], sizeof(SpillFile)));
	}
	if (spill->writing != NULL)
		pfree(spill->writing);
	spill->writing = NULL;
	spill->nwriting = 0;
	MemoryContextSwitchTo(previous);
}

static bool
take_waiting_file(Spill *spill)
{
	end_files(spill);
	if (spill->waiting == NIL)
		return false;
	spill->reading = *(SpillFile *) llast(spill->waiting);
	pfree(llast(spill->waiting));
	spill->waiting = list_delete_last(spill->waiting);
	return true;
}

/* Ends all writing, and turns to a file that has not been read. */
bool
spill_next_file(Spill *spill)
{
	if (!take_waiting_file(spill))
		return false;
	spill->bytes_read = 0;
	if (BufFileSeek(spill->reading.file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind temporary file"));
	return true;
}

static void
read_more(Spill *spill, size_t size)
{
	StringInfo buffer = &spill->buffer;

	enlargeStringInfo(buffer, (int) size);
	if (BufFileRead(spill->reading.file, buffer->data + buffer->len, size) != size)
		ereport(ERROR, errcode_for_file_access(), errmsg("unexpected end of temporary file"));
	buffer->len += (int) size;
	spill->bytes_read += (int64) size;
}

/* Gives a run of whole records, which lasts until the next call. Its size is 0 at the end. */
size_t
spill_read(Spill *spill, const char **records)
{
	StringInfo buffer = &spill->buffer;
	size_t end = 0;

	/* All sizes are multiples of that of a Record, so its head is never cut. */
	buffer->len = 0;
	read_more(spill, Min(spill->reading.size - spill->bytes_read, BLCKSZ));
	while (end < (size_t) buffer->len)
		end += ((const Record *) (buffer->data + end))->size;
	read_more(spill, end - buffer->len);
	*records = buffer->data;
	return end;
}

/*
 * For a file whose records so far have filled the memory: prepares for all of them to be written
 * again. Returns false if dividing has proved to be of no use.
 */
bool
spill_divide_file(Spill *spill)
{
	if (spill->reading.depth == MAX_DEPTH)
		return false;
	begin_files(spill, (double) spill->reading.size / (double) spill->bytes_read,
				spill->reading.depth + 1);
	return true;
}

/* Closes all the files. */
void
spill_destroy(Spill *spill)
{
	while (take_waiting_file(spill))
		;
}
