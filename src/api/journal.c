/*
 * journal.c
 *	  What the PL/pgSQL routines of the journal cannot do by themselves.
 *
 * Anyone can call these, so each that writes takes the turn of a target that the caller may change.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/range_values.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "journal/packed_images.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_next_run_id);
PG_FUNCTION_INFO_V1(scd2_log_run);
PG_FUNCTION_INFO_V1(scd2_note_journal);
PG_FUNCTION_INFO_V1(scd2_note_undone);
PG_FUNCTION_INFO_V1(scd2_journal_images);

Datum
scd2_next_run_id(PG_FUNCTION_ARGS)
{
	require_may_change(target_argument(fcinfo));
	PG_RETURN_INT64(catalog_next_run_id());
}

static Datum
run_field(HeapTupleHeader run, const char *name)
{
	bool is_null;
	Datum value = GetAttributeByName(run, name, &is_null);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s is null", name));
	return value;
}

Datum
scd2_log_run(PG_FUNCTION_ARGS)
{
	HeapTupleHeader run = PG_GETARG_HEAPTUPLEHEADER(0);
	RunRecord record = {.run_id = DatumGetInt64(run_field(run, "run_id")),
						.kind = TextDatumGetCString(run_field(run, "kind")),
						.status = "succeeded",
						.counts = {DatumGetInt64(run_field(run, "inserted")),
								   DatumGetInt64(run_field(run, "updated")),
								   DatumGetInt64(run_field(run, "deleted"))},
						.started_at = DatumGetTimestampTz(run_field(run, "started_at"))};
	bool has_no_range;
	Datum range = GetAttributeByName(run, "range", &has_no_range);

	if (!has_no_range)
		record.ranges = ranges_from_range(range);
	(void) catalog_record_run(target_open(DatumGetObjectId(run_field(run, "target")), true).entry,
							  &record);
	PG_RETURN_VOID();
}

/* A journal is dropped and handed over with its target, so it must be the owner's to begin with. */
Datum
scd2_note_journal(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), true);
	Oid journal = PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1);

	if (OidIsValid(journal) && (!is_journal(journal) || relation_owner(journal) != target.owner))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("table with OID %u is no journal of the target's owner", journal));
	target.entry->journal = journal;
	catalog_save(target.entry);
	PG_RETURN_VOID();
}

Datum
scd2_note_undone(PG_FUNCTION_ARGS)
{
	CatalogEntry *entry = target_open(target_argument(fcinfo), true).entry;

	entry->state = state_from_json(PG_GETARG_JSONB_P(2));
	catalog_save(entry);
	catalog_set_run_status(entry->target, PG_GETARG_INT64(1), "undone");
	PG_RETURN_VOID();
}

Datum
scd2_journal_images(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, images_unpack(PG_GETARG_ARRAYTYPE_P(0), PG_GETARG_BYTEA_PP(1)))
	{
		const ImagePair *pair = lfirst(cell);
		Datum values[] = {Int32GetDatum(foreach_current_index(cell) + 1),
						  PointerGetDatum(pair->before), PointerGetDatum(pair->after)};
		bool nulls[] = {false, pair->before == NULL, pair->after == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
