/*
 * evidence.c
 *	  Copies of what a run read, defined so that the run can be replayed on them.
 */
#include "postgres.h"

#include "definition/names.h"
#include "definition/target.h"
#include "engine/scan.h"
#include "run/evidence.h"
#include "util/query.h"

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
	const char *where = source_condition(&run->job, run->outcome.read);
	StringInfo select = makeStringInfo();

	for (int part = 0; part < run->source->nparts; part++)
		appendStringInfo(select, "%sSELECT * FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 run->source->parts[part].from, where);
	return copy_rows(run, "_source", select->data);
}

/* PARTITION BY brings the keys of both sides together with NULL equal to NULL. */
static Oid
copy_target(const Run *run, Oid source)
{
	const Job *job = &run->job;
	const Layout *layout = job->layout;
	const char *target = relation_sql(layout->target);
	TimeRange range = ranges_hull(job->ranges);
	const char *takes_part = "false";
	List *keys = NIL;
	List *aliases = NIL;

	if (job->prune || deletes_missing_keys(layout->def))
		takes_part = psprintf(
			"%s AND %s OPERATOR(pg_catalog.<) %s", stored_since_sql(layout, range.start, "source"),
			role_sql(layout, ROLE_VALID_FROM), instant_sql(layout->calendar->type, range.end));
	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = &layout->columns[i];

		aliases = lappend(aliases, psprintf("k%d", i));
		keys =
			lappend(keys, psprintf("%s::%s%s", column->stored_sql, type_sql(column->type.type, -1),
								   collation_sql(column->type.type, column->type.collation)));
	}

	return copy_rows(
		run, "",
		psprintf(
			"SELECT * FROM %s WHERE (tableoid, ctid) IN (SELECT part, place FROM"
			" (SELECT part, place, pg_catalog.bool_or(takes_part) OVER (PARTITION BY %s) FROM"
			" (SELECT tableoid, ctid, %s, %s FROM %s source WHERE %s"
			" UNION ALL SELECT NULL, NULL, true, %s FROM %s source WHERE %s) sides (part, place, takes_part, %s))"
			" keys (part, place, takes_part) WHERE takes_part)",
			target, list_text(aliases), takes_part, list_text(keys), target,
			job->key_filter ? job->key_filter : "true", list_text(keys), relation_sql(source),
			source_condition(job, job->ranges), list_text(aliases)));
}

/* The active snapshot must be the run's, and its writes must have been rolled back. */
Evidence
evidence_keep(const Run *run)
{
	const Entry *original = run->target.entry;
	Session session = target_session(run->target);
	Jsonb *replay = replay_to_json(&run->job);
	Evidence evidence;
	Entry *entry;

	evidence.source = copy_source(run);
	evidence.target = copy_target(run, evidence.source);
	session_leave(session);

	catalog_forget(evidence.target);
	entry = catalog_take_turn(evidence.target, true);
	entry->def = definition_from_json(definition_to_json(original->def));
	entry->def->option[OPTION_SOURCE] = relation_sql(evidence.source);
	entry->def->option[OPTION_SOURCE_QUERY] = NULL;
	entry->def->option[OPTION_KEEP_UNDO] = "0";
	entry->state.horizon = original->state.horizon;
	entry->state.columns = original->state.columns;
	entry->state.replay = replay;
	catalog_save(entry);
	return evidence;
}
