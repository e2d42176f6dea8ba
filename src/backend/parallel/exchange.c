/*
 * exchange.c
 *	  Carries each row to the member that owns its key, through a queue for each pair of members.
 *
 * No member ever waits without emptying its own queues, so full queues cannot deadlock. A member
 * that fails is not noticed here: the leader gets its error, and ends the others.
 */
#include "postgres.h"

#include "backend/parallel/team.h"
#include "base/compat.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "rows/record.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"
#include "utils/wait_event.h"

#define QUEUE_SIZE ((size_t) 512 * 1024)
#define MESSAGE_SIZE (16 * 1024)

/* The first word of a message. Records follow, or a note. */
typedef uint64 MessageKind;

#define MESSAGE_ROWS 0
#define MESSAGE_NOTE 1

typedef struct Peer
{
	shm_mq_handle *out; /* both are NULL for the member itself */
	shm_mq_handle *in;
	StringInfoData outbox;
	StringInfo note; /* once it has come to the meeting; what it sends next must wait */
} Peer;

typedef struct Exchange
{
	const ColumnMap *map;
	int members;
	Peer *peers;
	FmgrInfo **hashes;	   /* of the key's columns, unless equal keys have equal bytes */
	MemoryContext scratch; /* for those */
} Exchange;

static bool
is_safe(Oid function)
{
	return OidIsValid(function) && func_parallel(function) == PROPARALLEL_SAFE;
}

/* Whether keys can be given owners, and workers may call all that compares the map's columns. */
bool
exchange_is_possible(const ColumnMap *map)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		const Column *column = &map->columns[i];
		const TypeCacheEntry *type =
			lookup_type_cache(column->type.type, TYPECACHE_CMP_PROC | TYPECACHE_HASH_PROC);

		if ((i < map->nkeys && !map->key_is_bytes && !is_safe(type->hash_proc)) ||
			(OidIsValid(type->cmp_proc) && !is_safe(type->cmp_proc)) ||
			(column->equal != NULL && !is_safe(column->equal->fn_oid)))
			return false;
	}
	return true;
}

static size_t
queues_size(int places)
{
	return mul_size(QUEUE_SIZE, mul_size(places, places - 1));
}

static shm_mq *
queue_between(shm_toc *toc, int places, int from, int to)
{
	char *queues = shm_toc_lookup(toc, TOC_QUEUES, false);

	return (shm_mq *) (queues + QUEUE_SIZE * (from * (places - 1) + to - (to > from)));
}

/* Asks for the shared memory of the queues. */
void
exchange_estimate(ParallelContext *context, int places)
{
	shm_toc_estimate_chunk(&context->estimator, queues_size(places));
	shm_toc_estimate_keys(&context->estimator, 1);
}

/* Creates the queues. */
void
exchange_initialize(ParallelContext *context, int places)
{
	char *queues = shm_toc_allocate(context->toc, queues_size(places));

	shm_toc_insert(context->toc, TOC_QUEUES, queues);
	for (size_t offset = 0; offset < queues_size(places); offset += QUEUE_SIZE)
		shm_mq_create(queues + offset, QUEUE_SIZE);
}

static void
begin_message(StringInfo message, MessageKind kind)
{
	message->len = 0;
	appendBinaryStringInfoNT(message, (char *) &kind, sizeof(kind));
}

/* Connects a member with all the others. */
void
exchange_attach(Member *member, dsm_segment *segment, int places)
{
	const ColumnMap *map = member->job->map;
	Exchange *exchange = member->exchange = palloc0(sizeof(Exchange));

	exchange->map = map;
	exchange->members = member->share.members;
	exchange->peers = palloc0(exchange->members * sizeof(Peer));
	for (int i = 0; i < exchange->members; i++)
	{
		Peer *peer = &exchange->peers[i];
		shm_mq *queue;

		initStringInfo(&peer->outbox);
		begin_message(&peer->outbox, MESSAGE_ROWS);
		if (i == member->place)
			continue;
		shm_mq_set_sender(queue = queue_between(member->toc, places, member->place, i), MyProc);
		peer->out = shm_mq_attach(queue, segment, NULL);
		shm_mq_set_receiver(queue = queue_between(member->toc, places, i, member->place), MyProc);
		peer->in = shm_mq_attach(queue, segment, NULL);
	}

	if (map->key_is_bytes)
		return;
	exchange->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 hash", ALLOCSET_DEFAULT_SIZES);
	exchange->hashes = palloc(map->nkeys * sizeof(FmgrInfo *));
	for (int i = 0; i < map->nkeys; i++)
		exchange->hashes[i] =
			&lookup_type_cache(map->columns[i].type.type, TYPECACHE_HASH_PROC_FINFO)
				 ->hash_proc_finfo;
}

static void
take_message(Peer *peer, Grouper *grouper, const char *message, size_t size)
{
	const char *body = message + sizeof(MessageKind);

	if (*(const MessageKind *) message == MESSAGE_ROWS)
	{
		grouper_add_records(grouper, body, message + size - body);
		return;
	}
	peer->note = makeStringInfo();
	appendBinaryStringInfo(peer->note, body, (int) (message + size - body));
}

/* Takes in what has arrived, and returns whether all the members have come to the meeting. */
static bool
receive(Exchange *exchange, Grouper *grouper)
{
	bool all_have_come = true;

	for (Peer *peer = exchange->peers; peer < exchange->peers + exchange->members; peer++)
	{
		void *message;
		Size size;

		while (peer->in != NULL && peer->note == NULL &&
			   shm_mq_receive(peer->in, &size, &message, true) == SHM_MQ_SUCCESS)
		{
			CHECK_FOR_INTERRUPTS();
			take_message(peer, grouper, message, size);
		}
		all_have_come &= peer->note != NULL;
	}
	return all_have_come;
}

/*
 * The grouper can consume the latch that a queue has set, when it waits for a file or a lock. So
 * the wait is short.
 */
void
exchange_wait(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 10,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
send_outbox(Exchange *exchange, Grouper *grouper, Peer *peer)
{
	StringInfo outbox = &peer->outbox;

	if (peer->out == NULL)
		take_message(peer, grouper, outbox->data, outbox->len);
	while (peer->out != NULL &&
		   shm_mq_send(peer->out, outbox->len, outbox->data, true, true) != SHM_MQ_SUCCESS)
	{
		receive(exchange, grouper);
		exchange_wait();
	}
	begin_message(outbox, MESSAGE_ROWS);
}

static uint32
hash_by_type(Exchange *exchange, const Datum *values, const bool *nulls)
{
	MemoryContext previous = MemoryContextSwitchTo(exchange->scratch);
	uint32 hash = 0;

	for (int i = 0; i < exchange->map->nkeys; i++)
	{
		Oid collation = exchange->map->columns[i].type.collation;

		if (!nulls[i])
			hash = hash_combine(
				hash, DatumGetUInt32(FunctionCall1Coll(exchange->hashes[i], collation, values[i])));
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(exchange->scratch);
	return murmurhash32(hash);
}

static inline uint64
mix(uint64 hash, uint64 word)
{
	return (hash << 23 | hash >> 41) + word * UINT64CONST(0xD6E8FEB86659FD93);
}

static inline uint64
mix_bytes(uint64 hash, const char *bytes, size_t size)
{
	uint64 word = 0;

	if (size >= KEY_WORD)
	{
		for (size_t i = 0; i < size - KEY_WORD; i += KEY_WORD)
			hash = mix(hash, key_word(bytes + i));
		return mix(hash, key_word(bytes + size - KEY_WORD));
	}
	for (size_t i = 0; i < size; i++)
		word = word << BITS_PER_BYTE | (uint8) bytes[i];
	return mix(hash, word);
}

/* Much quicker than the types' own functions, and it need only spread keys evenly. */
static inline uint32
hash_by_bytes(const ColumnMap *map, const Datum *values, const bool *nulls)
{
	uint64 hash = 0;

	for (int i = 0; i < map->nkeys; i++)
	{
		const Column *column = &map->columns[i];
		struct varlena *value = (struct varlena *) DatumGetPointer(values[i]);

		if (nulls[i])
			continue;
		/* The rest of a Datum may or may not repeat the sign. */
		if (column->by_value)
			hash = mix(hash, values[i] & (PG_UINT64_MAX >> (64 - column->length * BITS_PER_BYTE)));
		else if (column->length > 0)
			hash = mix_bytes(hash, (const char *) value, column->length);
		else
		{
			if (unlikely(VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)))
				value = pg_detoast_datum_packed(value);
			hash = mix_bytes(hash, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
			if (PointerGetDatum(value) != values[i])
				pfree(value);
		}
	}
	return (uint32) (mix(0, hash ^ hash >> 32) >> 32);
}

/* A Share's route. */
void
exchange_route(Share *share, Grouper *grouper, const Datum *values, const bool *nulls,
			   const PackedRow *header)
{
	Exchange *exchange = ((Member *) share)->exchange;
	uint32 hash = exchange->hashes ? hash_by_type(exchange, values, nulls)
								   : hash_by_bytes(exchange->map, values, nulls);
	Peer *owner = &exchange->peers[(uint64) hash * exchange->members >> 32];

	if (share->reads_all && owner->out != NULL)
		return;
	record_append(exchange->map, values, nulls, header, &owner->outbox);
	if (owner->outbox.len >= MESSAGE_SIZE)
	{
		send_outbox(exchange, grouper, owner);
		receive(exchange, grouper);
	}
}

/* A Share's meet. */
List *
exchange_meet(Share *share, Grouper *grouper, const void *note, size_t size)
{
	Exchange *exchange = ((Member *) share)->exchange;
	Peer *end = exchange->peers + exchange->members;
	List *notes = NIL;

	for (Peer *peer = exchange->peers; peer < end; peer++)
	{
		send_outbox(exchange, grouper, peer);
		begin_message(&peer->outbox, MESSAGE_NOTE);
		appendBinaryStringInfoNT(&peer->outbox, note, (int) size);
		send_outbox(exchange, grouper, peer);
	}
	while (!receive(exchange, grouper))
		exchange_wait();

	for (Peer *peer = exchange->peers; peer < end; peer++)
	{
		notes = lappend(notes, peer->note);
		peer->note = NULL;
	}
	return notes;
}
