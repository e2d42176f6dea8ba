/*
 * evidence.c
 *	  Copies of what a run read, defined so that the run can be replayed on them.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/ranges.h"
#include "commands/evidence.h"
#include "ddl/target_table.h"
#include "job/job_json.h"
#include "read/absence.h"
#include "read/source_filter.h"
#include "strategy/strategy.h"

static Oid
copy_rows(const Run *run, const char *suffix, const char *select)
{
	Oid target = run->target.entry->target;
	char *name =
		target_companion_name(target, psprintf("__%lld%s", (long long) run->record.run_id, suffix));

	return target_create_companion(target, name, psprintf("AS %s", select));
}

static Oid
copy_source(const Run *run)
{
	const char *where = source_condition(run->job.map, job_filter(&run->job, run->outcome.read));
	StringInfo select = makeStringInfo();

	for (int part = 0; part < run->job.map->source->nparts; part++)
		appendStringInfo(select, "%sSELECT * FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 run->job.map->source->parts[part].from, where);
	return copy_rows(run, "_source", select->data);
}

/* PARTITION BY brings the keys of both sides together with NULL equal to NULL. */
static Oid
copy_target(const Run *run, Oid source)
{
	const Job *job = &run->job;
	const ColumnMap *map = job->map;
	const char *target = relation_sql(map->target);
	TimeRange range = ranges_hull(job->ranges);
	const char *takes_part = "false";
	List *keys = column_map_keys_sql(map);
	char *aliases = column_aliases(map->nkeys);

	if (job->mode != MODE_MERGE || deletes_missing_keys(map->def) ||
		map->source->truncated_when != NULL)
		takes_part = psprintf("%s AND %s OPERATOR(pg_catalog.<) %s",
							  stored_form_since_sql(&map->form, range.start, "source"),
							  stored_form_column_sql(&map->form, META_VALID_FROM, NULL),
							  instant_sql(map->calendar->type, range.end));

	return copy_rows(
		run, "",
		psprintf(
			"SELECT * FROM %s WHERE (tableoid, ctid) IN (SELECT part, place FROM"
			" (SELECT part, place, pg_catalog.bool_or(takes_part) OVER (PARTITION BY %s) FROM"
			" (SELECT tableoid, ctid, %s, %s FROM %s source WHERE %s"
			" UNION ALL SELECT NULL, NULL, true, %s FROM %s source WHERE %s) sides (part, place, takes_part, %s))"
			" keys (part, place, takes_part) WHERE takes_part)",
			target, aliases, takes_part, list_text(keys), target,
			job->key_filter ? job->key_filter : "true", list_text(keys), relation_sql(source),
			source_condition(map, job_filter(job, job->ranges)), aliases));
}

/* What a merge with no arguments needs, on a copy of the rows, to replay a job. */
static Jsonb *
replay_to_json(Job job)
{
	SourceExtent extent = job_extent(&job);
	StringInfo json = json_begin();

	job.extent = &extent;
	job_gather_facts(&job);

	/* The copies are filtered already, and scd2.erase would not find a key that a filter names. */
	job.key_filter = NULL;
	job_to_json(&job, json);
	return json_end(json);
}

/* The active snapshot must be the run's, and its writes must have been rolled back. */
Evidence
evidence_keep(Run *run)
{
	const CatalogEntry *original = run->target.entry;
	Caller caller = become_target_owner(run->target);
	Jsonb *replay = replay_to_json(run->job);
	Evidence evidence;
	CatalogEntry *entry;

	/* The chains of the filtered keys may depend on the rows of the others. */
	if (option_linking_keys(original->def) != NULL)
		run->job.key_filter = NULL;
	evidence.source = copy_source(run);
	evidence.target = copy_target(run, evidence.source);
	restore_caller(caller);

	catalog_forget(evidence.target);
	entry = catalog_take_turn(evidence.target, true);
	entry->def = definition_from_json(definition_to_json(original->def));
	entry->def->option[OPTION_SOURCE] = relation_sql(evidence.source);
	entry->def->option[OPTION_SOURCE_QUERY] = NULL;
	entry->def->option[OPTION_KEEP_UNDO] = "0";
	entry->def->option[OPTION_KEEP_PAST] = NULL;
	entry->state.merged_until = original->state.merged_until;
	entry->state.expired_before = original->state.expired_before;
	entry->state.has_rows = !run->job.target_is_empty;
	entry->state.columns = original->state.columns;
	entry->state.departed = original->state.departed;
	entry->state.replay = replay;
	entry->state.closed_by = original->state.closed_by;
	catalog_save(entry);
	return evidence;
}
