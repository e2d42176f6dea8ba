/*
 * listing_links.c
 *	  The rows of scd2.verify for linked facts.
 */
#include "postgres.h"

#include "base/query.h"
#include "listing/listing.h"
#include "utils/tuplestore.h"

static void
show_row(void *arg, TupleTableSlot *slot)
{
	const ReturnSetInfo *result = arg;

	tuplestore_putvalues(result->setResult, result->setDesc, slot->tts_values, slot->tts_isnull);
}

/* Lists the facts that do not hold the values of their version. */
void
list_wrong_links(Oid target, ReturnSetInfo *result)
{
	query_each(psprintf("SELECT * FROM scd2_engine.wrong_links('%u')", target), show_row, result);
}
