/*
 * page_scan.c
 *	  Reads a heap table a page at a time, and puts each row's values where its caller wants them.
 *
 * The heap's own scan still chooses each page, pins it, and lists the rows that the snapshot sees.
 * So parallel scans, ring buffers and predicate locks work as ever. Only the steps for each row are
 * replaced: with the list at hand, rows can be prefetched, and need no slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "read/page_scan.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

/* Whether a table is stored in the way that this file knows. */
bool
page_scan_can_read(Relation table)
{
	return table->rd_tableam == GetHeapamTableAmRoutine();
}

/* Takes over a sequential scan that has given no row yet. The caller ends that. */
PageScan *
page_scan_begin(TableScanDesc scan)
{
	TupleDesc desc = RelationGetDescr(scan->rs_rd);
	PageScan *pages = palloc0(sizeof(PageScan));

	if (!page_scan_can_read(scan->rs_rd) || !(scan->rs_flags & SO_ALLOW_PAGEMODE))
		elog(ERROR, "\"%s\" cannot be read by pages", RelationGetRelationName(scan->rs_rd));
	pages->heap = (HeapScanDesc) scan;
	pages->fields = palloc(desc->natts * sizeof(Field));
	pages->copies = palloc(0);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		pages->fields[i] =
			(Field){&pages->unwanted, &pages->unwanted_is_null, attribute->attlen,
					att_align_nominal(1, attribute->attalign) - 1, attribute->attbyval};
	}
	return pages;
}

/*
 * Begins a scan under the active snapshot that page_scan_seek() can move about. The statistics do
 * not count each of its starts as a sequential scan, and it takes no predicate lock.
 */
PageScan *
page_scan_open(Relation table)
{
	return page_scan_begin(
		heap_beginscan(table, GetActiveSnapshot(), 0, NULL, NULL,
					   SO_TYPE_TIDRANGESCAN | SO_ALLOW_STRAT | SO_ALLOW_PAGEMODE));
}

/* Makes the first visible row from a place on the next one. */
void
page_scan_seek(PageScan *scan, const ItemPointerData *tid)
{
	HeapScanDesc heap = scan->heap;
	BlockNumber page = ItemPointerGetBlockNumberNoCheck(tid);

	if (scan->count == 0 || heap->rs_cblock != page)
	{
		table_rescan(&heap->rs_base, NULL);
		scan->has_ended = page >= heap->rs_nblocks;
		if (!scan->has_ended)
			heap_setscanlimits(&heap->rs_base, page, heap->rs_nblocks - page);
		(void) page_scan_turn(scan);
	}
	scan->position = -1;
	while (scan->position + 1 < scan->count && heap->rs_cblock == page &&
		   heap->rs_vistuples[scan->position + 1] < ItemPointerGetOffsetNumberNoCheck(tid))
		scan->position++;
}

/* Ends what page_scan_open() began. */
void
page_scan_close(PageScan *scan)
{
	table_endscan(&scan->heap->rs_base);
}

/* Says where page_scan_read() is to put an attribute. InvalidAttrNumber is always NULL. */
void
page_scan_want(PageScan *scan, AttrNumber attnum, Datum *value, bool *is_null)
{
	Field *field;

	*value = 0;
	*is_null = true;
	if (attnum == InvalidAttrNumber)
		return;

	field = &scan->fields[attnum - 1];
	scan->nfields = Max(scan->nfields, attnum);
	if (field->value == &scan->unwanted)
	{
		field->value = value;
		field->is_null = is_null;
		return;
	}
	scan->copies = repalloc(scan->copies, (scan->ncopies + 1) * sizeof(FieldCopy));
	scan->copies[scan->ncopies++] = (FieldCopy){field, value, is_null};
}

/* Turns to the next page that has a visible row, and returns whether there is one. */
bool
page_scan_turn(PageScan *scan)
{
	HeapScanDesc heap = scan->heap;
	HeapTuple first = scan->has_ended ? NULL : heap_getnext(&heap->rs_base, ForwardScanDirection);

	CHECK_FOR_INTERRUPTS();
	if (first == NULL)
	{
		/* The heap's scan would begin again. */
		scan->has_ended = true;
		scan->position = scan->count = 0;
		return false;
	}
	Assert(heap->rs_cindex == 0);
	scan->tuple = *first;
	scan->page = BufferGetPage(heap->rs_cbuf);
	scan->position = 0;
	scan->count = (int) heap->rs_ntuples;
	for (int i = 0; i < Min(scan->count, PAGE_SCAN_LOOKAHEAD); i++)
		page_scan_prefetch(scan, i);

	/* For the heap's scan and for the statistics, the other rows have been read too. */
	heap->rs_cindex = heap->rs_ntuples - 1;
	for (int i = 1; i < scan->count; i++)
		pgstat_count_heap_getnext(heap->rs_base.rs_rd);
	return true;
}

/* Sets the attributes that were added to the table after the row at hand was written. */
void
page_scan_fill_missing(const PageScan *scan, int first)
{
	TupleDesc desc = RelationGetDescr(scan->heap->rs_base.rs_rd);

	for (int i = first; i < scan->nfields; i++)
		*scan->fields[i].value = getmissingattr(desc, i + 1, scan->fields[i].is_null);
}
