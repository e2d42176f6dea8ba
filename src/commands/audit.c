/*
 * audit.c
 *	  scd2.audit: a merge that is checked, and taken back if it fails.
 *
 * The merge runs in a subtransaction, under a snapshot taken outside it. After a rollback that
 * snapshot still shows the rows as the run read them, so nothing needs copying beforehand.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/subtransaction.h"
#include "commands/evidence.h"
#include "engine/inspect.h"
#include "strategy/strategy.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

typedef struct Audit
{
	Run *run;
	List *checks;
	bool has_merged;
	List *findings; /* sentences */
} Audit;

/* The checks are the caller's SQL, and run with the caller's rights and settings. */
static void
examine(Audit *audit)
{
	const CatalogEntry *entry = audit->run->target.entry;
	Caller caller = become_target_owner(audit->run->target);
	ProblemSummary problems = {column_map_for_target(entry->def, entry->target, NIL),
							   CurrentMemoryContext};
	ListCell *cell;

	inspect_target(problems.map, summarize_problem, &problems);
	restore_caller(caller);
	if (problems.count > 0)
		audit->findings =
			lappend(audit->findings, psprintf("Problems that scd2.verify finds: %lld. %s",
											  (long long) problems.count, problems.first));

	foreach(cell, audit->checks)
	{
		const char *check = lfirst(cell);
		int number = foreach_current_index(cell) + 1;
		Datum rows;

		fragment_analyze_select(psprintf("check %d", number), check);
		query_value(psprintf("SELECT pg_catalog.count(*) FROM (%s\n) checked", check), &rows);
		if (DatumGetInt64(rows) > 0)
			audit->findings =
				lappend(audit->findings, psprintf("Rows that check %d returns: %lld. It is: %s",
												  number, (long long) DatumGetInt64(rows), check));
	}
}

/* An error that says nothing about the data, such as a cancel or a deadlock, is no finding. */
static bool
is_refusal(int code)
{
	switch (ERRCODE_TO_CATEGORY(code))
	{
		case ERRCODE_CARDINALITY_VIOLATION:
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
		case ERRCODE_DEPENDENT_PRIVILEGE_DESCRIPTORS_STILL_EXIST:
		case ERRCODE_PLPGSQL_ERROR:
			return true;
		default:
			return code == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
				   code == ERRCODE_DATATYPE_MISMATCH || code == ERRCODE_UNDEFINED_COLUMN;
	}
}

static bool
merge_and_examine(void *arg)
{
	Audit *audit = arg;

	PushCopiedSnapshot(GetActiveSnapshot());
	run_write(audit->run);
	audit->has_merged = true;
	examine(audit);
	PopActiveSnapshot();
	return audit->findings == NIL;
}

static void
try_merge(Audit *audit)
{
	ErrorData *error = try_in_subtransaction(merge_and_examine, audit);

	if (error != NULL && (audit->has_merged || !is_refusal(error->sqlerrcode)))
		ReThrowError(error);
	if (error != NULL)
		audit->findings =
			list_make1(psprintf("The merge was refused: %s.%s%s", error->message,
								error->detail ? " " : "", error->detail ? error->detail : ""));
}

static void
keep_evidence(Audit *audit, const ColumnMap *map, Jsonb *state)
{
	Run *run = audit->run;
	StringInfo detail = makeStringInfo();
	Evidence evidence;
	ListCell *cell;

	run->job.map = map;
	run->record.counts = (WriteCounts){0};
	run->target.entry->state = state_from_json(state);
	evidence = evidence_keep(run);

	foreach(cell, audit->findings)
		appendStringInfo(detail, "%s%s", detail->len > 0 ? "\n" : "", (char *) lfirst(cell));
	ereport(
		WARNING,
		errmsg("the audit of target \"%s\" failed, and the merge was taken back",
			   get_rel_name(map->target)),
		errdetail("%s", detail->data),
		errhint(
			"The run's source rows are in %s, and its stored rows in %s. scd2.diff on the latter replays it.",
			relation_sql(evidence.source), relation_sql(evidence.target)));
}

/* Merges, runs some vetted SELECTs as checks, and returns the row of scd2.runs. */
Datum
audit_merge(Oid relid, const Request *request, List *checks)
{
	Audit audit = {.checks = checks};
	Run *run;
	const ColumnMap *map;
	Jsonb *state;
	Datum row;

	backend_of(relid)->require_local(relid, "scd2.audit");
	run = audit.run = run_begin(relid, true);
	map = run->job.map;
	if (runs_of(&run->job)->prepare != NULL)
		refuse_replay(map->def, "scd2.audit");
	state = state_to_json(&run->target.entry->state);
	run_plan(run, request);
	run->record.run_id = catalog_next_run_id();
	try_merge(&audit);
	if (audit.findings != NIL)
		keep_evidence(&audit, map, state);
	row = run_record(run, audit.findings != NIL ? "failed" : "succeeded");
	run_end();
	return row;
}
