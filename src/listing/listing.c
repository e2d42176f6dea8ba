/*
 * listing.c
 *	  The sinks behind scd2.snapshot_range and scd2.diff, which show what a run would do.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "base/query.h"
#include "base/ranges.h"
#include "changes/own_columns.h"
#include "changes/row_builder.h"
#include "listing/listing.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

typedef struct Preview
{
	ReturnSetInfo *result;
	RowBuilder *builder;
	TimeRange range;
	OwnColumns *virtual_columns;
} Preview;

static void
list_chains(const Job *job, ReturnSetInfo *result, ChainCallback callback)
{
	Preview preview = {result, row_builder_create(job->map), ranges_hull(job_asked_ranges(job)),
					   own_virtual_columns(job->map)};
	Outcome ignored;

	engine_run(job, &(ChainSink){callback, &preview, true}, &ignored);
	row_builder_destroy(preview.builder);
}

static void
add_virtual_columns(Preview *preview)
{
	own_columns_fill(preview->virtual_columns,
					 (RowValues){preview->builder->values, preview->builder->nulls});
}

static void
show_version(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	Preview *preview = arg;
	RowBuilder *builder = preview->builder;
	TupleDesc desc = builder->map->desc;

	if (version->until < preview->range.start || version->from >= preview->range.end)
		return;
	build_version(builder, version);
	add_virtual_columns(preview);
	tuplestore_puttuple(
		preview->result->setResult,
		toast_flatten_tuple(heap_form_tuple(desc, builder->values, builder->nulls), desc));
}

static void
show_versions(void *arg, const Chain *chain)
{
	if (chain->has_source_rows)
		chain_versions(chain, show_version, arg);
}

static void
show_change(void *arg, ChangeKind kind, const Version *version, Row *stored)
{
	Preview *preview = arg;
	RowBuilder *builder = preview->builder;
	const char *action = kind == CHANGE_INSERT	 ? "insert"
						 : kind == CHANGE_DELETE ? "delete"
												 : "update";
	Datum values[] = {CStringGetTextDatum(action), 0, 0};
	bool nulls[] = {false, version == NULL, stored == NULL};

	if (version != NULL)
	{
		build_version(builder, version);
		add_virtual_columns(preview);
		values[1] = row_datum(builder->map->desc, builder->values, builder->nulls);
	}
	if (stored != NULL)
	{
		build_from_stored(builder, stored);
		add_virtual_columns(preview);
		values[2] = row_datum(builder->map->desc, builder->values, builder->nulls);
	}
	tuplestore_putvalues(preview->result->setResult, preview->result->setDesc, values, nulls);
}

static void
show_changes(void *arg, const Chain *chain)
{
	chain_changes(chain, show_change, arg);
}

/* Adds the rows that a job's purpose asks for to a result that is ready for them. */
void
listing_fill(const Job *job, ReturnSetInfo *result)
{
	switch (job->purpose)
	{
		case PURPOSE_VERSIONS:
			list_chains(job, result, show_versions);
			break;
		case PURPOSE_CHANGES:
			list_chains(job, result, show_changes);
			break;
		case PURPOSE_DIFFERENCES:
			list_differences(job, result);
			break;
		default:
			Assert(job->purpose == PURPOSE_PROBLEMS);
			list_problems(job->map, result);
	}
}
