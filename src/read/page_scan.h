/*
 * page_scan.h
 *	  Reads a heap table a page at a time, and puts each row's values where its caller wants them.
 *
 * It checks no privileges and applies no row security.
 */
#ifndef SCD2_PAGE_SCAN_H
#define SCD2_PAGE_SCAN_H

#include "access/heapam.h"
#include "access/htup_details.h"
#include "base/compat.h"
#include "base/prefetch.h"

/* A tuple is asked for so many rows before it is read, which hides the wait for memory. */
#define PAGE_SCAN_LOOKAHEAD 8

/* How to step over one attribute, and where its value goes. */
typedef struct Field
{
	Datum *value;
	bool *is_null;
	int length;
	uint32 align_mask;
	bool by_value;
} Field;

/* For an attribute that is wanted in more than one place. */
typedef struct FieldCopy
{
	const Field *from;
	Datum *value;
	bool *is_null;
} FieldCopy;

typedef struct PageScan
{
	HeapScanDesc heap;
	Field *fields;
	int nfields; /* up to the last that is wanted */
	FieldCopy *copies;
	int ncopies;
	Datum unwanted;
	bool unwanted_is_null;

	Page page;
	int position; /* among the page's visible rows */
	int count;
	bool has_ended;
	HeapTupleData tuple; /* the row at hand */
} PageScan;

extern bool page_scan_can_read(Relation table);
extern PageScan *page_scan_begin(TableScanDesc scan);
extern PageScan *page_scan_open(Relation table);
extern void page_scan_seek(PageScan *scan, const ItemPointerData *tid);
extern void page_scan_close(PageScan *scan);
extern void page_scan_want(PageScan *scan, AttrNumber attnum, Datum *value, bool *is_null);
extern bool page_scan_turn(PageScan *scan);
extern void page_scan_fill_missing(const PageScan *scan, int first);

static pg_attribute_always_inline void
page_scan_prefetch(const PageScan *scan, int position)
{
	ItemId item = PageGetItemId(scan->page, scan->heap->rs_vistuples[position]);

	prefetch_bytes(PageGetItem(scan->page, item), ItemIdGetLength(item));
}

/* Moves on to the next visible row, and returns whether there is one. */
static pg_attribute_always_inline bool
page_scan_next(PageScan *scan)
{
	OffsetNumber number;
	ItemId item;

	if (unlikely(++scan->position >= scan->count) && !page_scan_turn(scan))
		return false;
	if (scan->position + PAGE_SCAN_LOOKAHEAD < scan->count)
		page_scan_prefetch(scan, scan->position + PAGE_SCAN_LOOKAHEAD);
	number = scan->heap->rs_vistuples[scan->position];
	item = PageGetItemId(scan->page, number);
	scan->tuple.t_data = (HeapTupleHeader) PageGetItem(scan->page, item);
	scan->tuple.t_len = ItemIdGetLength(item);
	ItemPointerSetOffsetNumber(&scan->tuple.t_self, number);
	return true;
}

/* Sets the wanted values of the row at hand. They point into the page, until the next row. */
static pg_attribute_always_inline void
page_scan_read(const PageScan *scan)
{
	HeapTupleHeader header = scan->tuple.t_data;
	const bits8 *bitmap = header->t_infomask & HEAP_HASNULL ? header->t_bits : NULL;
	int count = Min((int) HeapTupleHeaderGetNatts(header), scan->nfields);
	char *next = (char *) header + header->t_hoff;
	const Field *field = scan->fields;

	for (int i = 0; i < count; i++, field++)
	{
		if (bitmap != NULL && att_isnull(i, bitmap))
		{
			*field->value = 0;
			*field->is_null = true;
			continue;
		}
		if (field->length < 0 && likely(VARATT_IS_1B(next) && !VARATT_IS_1B_E(next)))
		{
			*field->value = PointerGetDatum(next);
			next += VARSIZE_1B(next);
		}
		else
		{
			int length = field->length;

			if (length > 0 || !VARATT_NOT_PAD_BYTE(next))
				next += -(uintptr_t) next & field->align_mask;
			*field->value = likely(field->by_value && length == sizeof(Datum))
								? *(Datum *) next
								: fetch_att(next, field->by_value, length);
			next += length > 0 ? (size_t) length : VARSIZE_ANY(next);
		}
		*field->is_null = false;
	}
	if (unlikely(count < scan->nfields))
		page_scan_fill_missing(scan, count);
	for (const FieldCopy *copy = scan->copies; copy < scan->copies + scan->ncopies; copy++)
	{
		*copy->value = *copy->from->value;
		*copy->is_null = *copy->from->is_null;
	}
}

#endif
