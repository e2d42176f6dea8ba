/*
 * page_digests.c
 *	  Sums up a table without reading the rows of pages that have not changed.
 *
 * A table is cut into stretches of pages. The cache keeps a stretch's digests under a stamp, which
 *is a hash of all that they depend on:
 *
 * - the pages' LSNs, which every write moves where the table is logged;
 * - the cluster, the file and the place in it, since another may have the same LSNs;
 * - the query and the columns, since a default or an enum's label changes values and no page.
 *
 * A commit moves no LSN either, so a stretch is cached only if no transaction that wrote it was
 *still running for the snapshot. This transaction's own writes count as done: what rolls them back
 *takes the cache's row along. The cache is read under the run's snapshot, so that is never older
 *than the one that filled it.
 *
 * Rows are only ever read by the executor. The cache may be lost at any time.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "base/compat.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "slices/shortcuts.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#define STRETCH_PAGES 128

/* Reading more at once would hold the digests of too many stretches in memory. */
#define MAX_STRETCHES_READ 256

/* A stretch with rows of more days is not cached, so the cache stays under 1/50 of the table. */
#define MAX_STRETCH_DAYS ((int) (STRETCH_PAGES * BLCKSZ / 50 / sizeof(Digest)) - 1)
#define MAX_CACHE_BYTES (256 * 1024 * 1024)

/* The cache is a run of these, as they lie in memory. A change to them needs a new number. */
#define CACHE_FORMAT 3

typedef struct CachedStretch
{
	uint64 stamp;
	int64 without_time;
	int64 infinite;
	int64 count;
	Digest days[FLEXIBLE_ARRAY_MEMBER];
} CachedStretch;

#define CACHED_SIZE(count) (offsetof(CachedStretch, days) + (count) * sizeof(Digest))

typedef struct CacheEntry
{
	uint64 stamp;
	const CachedStretch *stretch;
} CacheEntry;

typedef struct PageScan
{
	DigestScan *scan;
	Digests *total;
	HTAB *cache;
	StringInfo next_cache; /* NULL if the run does not write */
	BufferAccessStrategy strategy;

	/* Of the table at hand. */
	Relation table;
	BlockNumber pages;
	uint64 seed;

	/* Of the query at work: its first stretch, and the digests from that on. */
	BlockNumber first;
	Digests *read;
} PageScan;

static uint64
hash_text(uint64 hash, const char *text)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), hash);
}

static uint64
hash_number(uint64 hash, uint64 number)
{
	return hash_bytes_extended((const unsigned char *) &number, sizeof(number), hash);
}

/* Adds what decides how a type's values are printed. False if that cannot be told. */
static bool
stamp_type(Oid type, uint64 *stamp)
{
	CatCList *labels;
	uint64 sum = 0;

	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return stamp_type(get_element_type(type), stamp);
	if (type_is_range(type))
		return stamp_type(get_range_subtype(type), stamp);

	/* Of the server's own, regclass and its like print names, and so does aclitem. */
	if (!type_is_enum(type))
		return get_typtype(type) == TYPTYPE_BASE && type != ACLITEMOID &&
			   strncmp(format_type_be(type), "reg", 3) != 0;

	labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		sum += hash_text(label->oid, NameStr(label->enumlabel));
	}
	ReleaseSysCacheList(labels);
	*stamp = hash_number(*stamp, sum);
	return true;
}

/* Finds what the stamps of a table's stretches share. False if its pages cannot be trusted. */
static bool
stamp_table(Relation table, const char *sql, uint64 *stamp)
{
	TupleDesc desc = RelationGetDescr(table);

	if (table->rd_rel->relam != HEAP_TABLE_AM_OID || !RelationNeedsWAL(table))
		return false;
	*stamp = hash_text(0, psprintf("%d %s " UINT64_FORMAT " %u %u %u %s %s", CACHE_FORMAT,
								   ROW_HASH_NAME, GetSystemIdentifier(), RelationGetRelid(table),
								   table->rd_rel->reltablespace, table->rd_rel->relfilenode,
								   pg_get_timezone_name(session_timezone), sql));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (column->attisdropped)
			continue;
		*stamp =
			hash_text(*stamp, psprintf("%d %u %s", i, column->atttypid, NameStr(column->attname)));
		if (compat_is_virtual(column) || !stamp_type(column->atttypid, stamp))
			return false;
	}
	return true;
}

static bool
is_settled(TransactionId xid)
{
	return !TransactionIdIsNormal(xid) || TransactionIdIsCurrentTransactionId(xid) ||
		   !XidInMVCCSnapshot(xid, GetActiveSnapshot());
}

/* Whether every later snapshot sees the same rows in a page as the active one. */
static bool
page_is_settled(Page page)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber at = FirstOffsetNumber; at <= last; at++)
	{
		ItemId item = PageGetItemId(page, at);
		HeapTupleHeader row;

		if (!ItemIdIsNormal(item))
			continue;
		row = (HeapTupleHeader) PageGetItem(page, item);
		if (!is_settled(HeapTupleHeaderGetXmin(row)))
			return false;
		if ((row->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
			continue;
		if ((row->t_infomask & HEAP_XMAX_IS_MULTI) || !is_settled(HeapTupleHeaderGetRawXmax(row)))
			return false;
	}
	return true;
}

/* A stretch's stamp. Unless "settled" is NULL, it says whether the stretch may be cached. */
static uint64
stamp_stretch(const PageScan *pages, BlockNumber stretch, bool *settled)
{
	BlockNumber first = stretch * STRETCH_PAGES;
	int count = (int) Min(STRETCH_PAGES, pages->pages - first);
	XLogRecPtr lsns[STRETCH_PAGES];

	for (int i = 0; i < count; i++)
	{
		Buffer buffer =
			ReadBufferExtended(pages->table, MAIN_FORKNUM, first + i, RBM_NORMAL, pages->strategy);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		lsns[i] = BufferGetLSNAtomic(buffer);
		if (settled != NULL && *settled)
			*settled = page_is_settled(BufferGetPage(buffer));
		UnlockReleaseBuffer(buffer);
	}
	CHECK_FOR_INTERRUPTS();
	return hash_bytes_extended((const unsigned char *) lsns, count * (int) sizeof(XLogRecPtr),
							   hash_number(pages->seed, stretch));
}

/* Adds a stretch to the total, and perhaps to the next cache. */
static void
add_stretch(PageScan *pages, const CachedStretch *head, const Digest *days, bool keeps)
{
	for (int i = 0; i < head->count; i++)
		digests_add(pages->total, &days[i]);
	pages->total->without_time += head->without_time;
	pages->total->infinite += head->infinite;
	if (!keeps || pages->next_cache == NULL || pages->next_cache->len > MAX_CACHE_BYTES)
		return;
	appendBinaryStringInfo(pages->next_cache, (const char *) head, CACHED_SIZE(0));
	if (head->count > 0)
		appendBinaryStringInfo(pages->next_cache, (const char *) days,
							   (int) (head->count * sizeof(Digest)));
}

static void
read_row(void *arg, TupleTableSlot *slot)
{
	PageScan *pages = arg;
	ItemPointer place = (ItemPointer) DatumGetPointer(slot->tts_values[slot->tts_nvalid - 1]);

	digest_row(pages->scan, slot,
			   &pages->read[ItemPointerGetBlockNumber(place) / STRETCH_PAGES - pages->first]);
}

/* Reads some stretches. They are stamped afterwards, since reading can prune their pages. */
static void
read_stretches(PageScan *pages, const char *from, BlockNumber first, BlockNumber end)
{
	const DigestScan *scan = pages->scan;

	pages->first = first;
	pages->read = palloc0((end - first) * sizeof(Digests));
	query_each(psprintf("SELECT %s, ctid FROM %s WHERE %s AND ctid OPERATOR(pg_catalog.>=) '(%u,0)'"
						" AND ctid OPERATOR(pg_catalog.<) '(%u,0)'",
						list_text(scan->items), from, scan->where, first * STRETCH_PAGES,
						(BlockNumber) Min((uint64) end * STRETCH_PAGES, pages->pages)),
			   read_row, pages);
	for (BlockNumber stretch = first; stretch < end; stretch++)
	{
		const Digests *read = &pages->read[stretch - first];
		CachedStretch head = {0, read->without_time, read->infinite, read->count};
		bool keeps = pages->next_cache != NULL && read->count <= MAX_STRETCH_DAYS;

		if (keeps)
			head.stamp = stamp_stretch(pages, stretch, &keeps);
		add_stretch(pages, &head, read->days, keeps);
		if (read->days != NULL)
			pfree(read->days);
	}
	pfree(pages->read);
}

static void
digest_stretches(PageScan *pages, const char *from)
{
	BlockNumber count = (pages->pages - 1) / STRETCH_PAGES + 1;
	BlockNumber unread = 0;

	for (BlockNumber stretch = 0; stretch < count; stretch++)
	{
		const CacheEntry *entry = NULL;

		if (hash_get_num_entries(pages->cache) > 0)
			entry = hash_search(pages->cache, &(uint64){stamp_stretch(pages, stretch, NULL)},
								HASH_FIND, NULL);
		if (unread < stretch && (entry != NULL || stretch - unread == MAX_STRETCHES_READ))
		{
			read_stretches(pages, from, unread, stretch);
			unread = stretch;
		}
		if (entry != NULL)
		{
			add_stretch(pages, entry->stretch, entry->stretch->days, true);
			unread = stretch + 1;
		}
	}
	if (unread < count)
		read_stretches(pages, from, unread, count);
}

static void
digest_table(PageScan *pages, Oid relid)
{
	char *from = psprintf("ONLY %s source", relation_sql(relid));

	pages->table = table_open(relid, NoLock);
	pages->pages = RelationGetNumberOfBlocks(pages->table);
	if (pages->pages > 0 &&
		stamp_table(pages->table, digest_scan_sql(pages->scan, from), &pages->seed))
		digest_stretches(pages, from);
	else
		digest_relation(pages->scan, from, pages->total);
	table_close(pages->table, NoLock);
}

/* Whether reading a table by itself gives the rows that the caller would get through its parent. */
static bool
is_open(Oid relid)
{
	return !relation_is_remote(relid) && check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED &&
		   pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
		   DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
											ObjectIdGetDatum(get_rel_namespace(relid)),
											CStringGetTextDatum("USAGE")));
}

/* The tables that hold a source's rows, or NIL if they are not all plain, or too small to matter.
 */
static List *
tables_of(Oid relid)
{
	List *tables = NIL;
	uint64 pages = 0;
	ListCell *cell;

	/* Children by inheritance may be another extension's, which keeps their rows elsewhere. */
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE && has_subclass(relid))
		return NIL;
	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Oid member = lfirst_oid(cell);
		char kind = get_rel_relkind(member);
		Relation table;

		if (!is_open(member) || (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW &&
								 kind != RELKIND_PARTITIONED_TABLE))
			return NIL;
		if (kind == RELKIND_PARTITIONED_TABLE)
			continue;
		table = table_open(member, NoLock);
		pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
		tables = lappend_oid(tables, member);
	}
	return pages > STRETCH_PAGES ? tables : NIL;
}

static HTAB *
index_cache(const bytea *stored)
{
	HTAB *cache = hash_create("scd2 pages", 256,
							  &(HASHCTL){.keysize = sizeof(uint64),
										 .entrysize = sizeof(CacheEntry),
										 .hcxt = CurrentMemoryContext},
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	size_t size = stored ? VARSIZE_ANY_EXHDR(stored) : 0;
	const char *next = size > 0 ? memcpy(palloc(size), VARDATA_ANY(stored), size) : NULL;

	while (size >= CACHED_SIZE(0))
	{
		const CachedStretch *stretch = (const CachedStretch *) next;

		if (stretch->count < 0 || stretch->count > MAX_STRETCH_DAYS ||
			CACHED_SIZE(stretch->count) > size)
			break;
		((CacheEntry *) hash_search(cache, &stretch->stamp, HASH_ENTER, NULL))->stretch = stretch;
		next += CACHED_SIZE(stretch->count);
		size -= CACHED_SIZE(stretch->count);
	}
	return cache;
}

/* The tables of a source that is one plain table, partitioned or not. NIL, for any other. */
List *
skippable_tables(const DigestScan *scan)
{
	const ColumnMap *map = scan->map;
	const SourcePart *part = &map->source->parts[0];
	List *tables;

	/* A serializable transaction must be seen to read its rows, and a standby has no cache. */
	if (IsolationIsSerializable() || RecoveryInProgress() || map->source->nparts > 1 ||
		!OidIsValid(part->relid) || map->def->meta[META_SOURCE] != NULL ||
		(tables = tables_of(part->relid)) == NIL ||
		!query_goes_by_row(digest_scan_sql(scan, part->from)))
		return NIL;
	return tables;
}

/* Sums up such a source. False, for any other. */
bool
digest_changed_pages(DigestScan *scan, bool may_write, Digests *digests)
{
	const ColumnMap *map = scan->map;
	PageScan pages = {scan, digests};
	List *tables = skippable_tables(scan);
	bytea *stored;
	ListCell *cell;

	if (tables == NIL)
		return false;
	stored = catalog_read_pages(map->target);
	pages.cache = index_cache(stored);
	pages.next_cache = may_write ? makeStringInfo() : NULL;
	pages.strategy = GetAccessStrategy(BAS_BULKREAD);
	foreach(cell, tables)
		digest_table(&pages, lfirst_oid(cell));
	FreeAccessStrategy(pages.strategy);

	if (may_write &&
		(stored == NULL || VARSIZE_ANY_EXHDR(stored) != pages.next_cache->len ||
		 memcmp(VARDATA_ANY(stored), pages.next_cache->data, pages.next_cache->len) != 0))
		catalog_save_pages(map->target, pages.next_cache);
	return true;
}
