/*
 * statements.c
 *	  Writes with DELETE, UPDATE and INSERT, so that triggers, foreign keys and rules behave as they
 *	  do for any other statement.
 *
 * A statement skips in silence a row that is not where it was. So the rows are locked against other
 * sessions, followed when this run's own triggers have updated them, and counted afterwards.
 */
#include "postgres.h"

#include "access/table.h"
#include "base/compat.h"
#include "base/progress.h"
#include "base/query.h"
#include "base/ranges.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "read/target_rows.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rewriteDefine.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "write/bulk.h"
#include "write/cascades.h"
#include "write/dml.h"
#include "write/foreign_keys.h"
#include "write/statements.h"

typedef struct Steps
{
	Changes *changes;
	const Following *following; /* or NULL */
	bool inserts_in_bulk;

	/* The first shows the rows as the run read them, the others as each kind found them. */
	Snapshot start;
	Snapshot before[NCHANGE_KINDS];
	const char *doing; /* for the context of errors */
} Steps;

/* A copy of the active snapshot that later commands leave as it is. */
static Snapshot
keep_snapshot(void)
{
	Snapshot snapshot;

	PushCopiedSnapshot(GetActiveSnapshot());
	snapshot = RegisterSnapshot(GetActiveSnapshot());
	PopActiveSnapshot();
	return snapshot;
}

static void
lock_rows(Changes *changes)
{
	TargetRows *stored = target_rows_open(changes->map);

	for (ChangeKind kind = 0; kind < CHANGE_INSERT; kind++)
	{
		RowValues row;
		Place place;

		while (changes->queues[kind] != NULL && changes_next(changes, kind, &row, &place))
			target_row_lock(stored, place.table, &place.tid);
	}
	target_rows_close(stored);
}

static void
refuse_lost_row(const Steps *steps, ChangeKind kind, Place *place)
{
	const ColumnMap *map = steps->changes->map;
	RowValues row = row_values_create(map);

	PushActiveSnapshot(steps->start);
	target_row_fetch(target_rows_open(map), place->table, &place->tid, row.values, row.nulls);
	ereport(
		ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		errmsg("cannot %s %s, because its row is gone", change_verb(kind), version_text(map, row)),
		errdetail(
			"A trigger, a rule or a foreign key's action deleted the row, or moved it to another partition, in an earlier step of this run."),
		errhint(
			"Change it so that it leaves the other versions in place; ON DELETE SET NULL does."));
}

/* Moves a place on to the row's newest form, and returns false if that is not in the same table. */
static bool
follow_row(Place *place)
{
	Relation table = table_open(place->table, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	bool found = table_tuple_fetch_row_version(table, &place->tid, GetActiveSnapshot(), slot);

	if (!found)
	{
		TableScanDesc scan = table_beginscan_tid(table, GetActiveSnapshot());

		table_tuple_get_latest_tid(scan, &place->tid);
		table_endscan(scan);
		found = table_tuple_fetch_row_version(table, &place->tid, GetActiveSnapshot(), slot);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	return found;
}

/* Queues the changes of a kind anew, with the places that their rows have now. */
static void
follow_rows(const Steps *steps, ChangeKind kind)
{
	Changes *changes = steps->changes;
	Changes *followed = changes_create(changes->map);
	RowValues row;
	Place place;

	changes_rewind(changes, kind);
	while (changes_next(changes, kind, &row, &place))
	{
		Place now = place;

		if (!follow_row(&now))
			refuse_lost_row(steps, kind, &place);
		/* Its end may have changed too. */
		if (!ItemPointerEquals(&now.tid, &place.tid))
			changes->earliest_end = INSTANT_MIN;
		changes_put(followed, kind, row, &now);
	}
	changes_discard(changes, kind);
	changes->queues[kind] = followed->queues[kind];
}

/* An update that moves a row to another partition also fires the triggers of the other two. */
static bool
trigger_may_skip(Oid target, CmdType command)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, RowExclusiveLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		const TriggerDesc *triggers = table->trigdesc;
		bool may_move = command == CMD_UPDATE && table->rd_rel->relispartition;

		found |= triggers != NULL &&
				 ((triggers->trig_update_before_row && command == CMD_UPDATE) ||
				  (triggers->trig_insert_before_row && (command == CMD_INSERT || may_move)) ||
				  (triggers->trig_delete_before_row && (command == CMD_DELETE || may_move)));
		table_close(table, NoLock);
	}
	return found;
}

/* Whether a DO INSTEAD rule is in force for a command. */
static bool
has_instead_rule(Oid target, CmdType command)
{
	Relation table = table_open(target, NoLock);
	char idle = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA ? RULE_FIRES_ON_ORIGIN
																		   : RULE_FIRES_ON_REPLICA;
	bool found = false;

	for (int i = 0; table->rd_rules != NULL && i < table->rd_rules->numLocks; i++)
	{
		const RewriteRule *rule = table->rd_rules->rules[i];

		found |= rule->event == command && rule->isInstead && rule->enabled != RULE_DISABLED &&
				 rule->enabled != idle;
	}
	table_close(table, NoLock);
	return found;
}

static int64
count_rows(Oid target, Snapshot snapshot)
{
	Datum count;

	PushActiveSnapshot(snapshot);
	query_value(psprintf("SELECT pg_catalog.count(*) FROM %s", relation_sql(target)), &count);
	PopActiveSnapshot();
	return DatumGetInt64(count);
}

static void
make_changes(Steps *steps, ChangeKind kind, bool fires_triggers, int64 *written)
{
	Oid target = steps->changes->map->target;
	int64 meant = tuplestore_tuple_count(steps->changes->queues[kind]);
	bool has_rule = has_instead_rule(target, dml_command(kind));

	steps->before[kind] = keep_snapshot();
	if (kind == CHANGE_INSERT && steps->inserts_in_bulk)
	{
		*written = bulk_write_inserts(steps->changes, NULL);
		query_see_own_writes();
		return;
	}
	*written = dml_run(steps->changes, kind, fires_triggers);

	/* What a rule inserts into the target's children is not counted. */
	if (*written < meant && has_rule && kind == CHANGE_INSERT)
		*written =
			count_rows(target, GetActiveSnapshot()) - count_rows(target, steps->before[kind]);
	if (*written < meant && !trigger_may_skip(target, dml_command(kind)))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("could %s only %lld of %lld rows of target \"%s\"", change_verb(kind),
					   (long long) *written, (long long) meant, get_rel_name(target)),
				errdetail("The history would be wrong without the others."),
				errhint("Drop or disable the rule that diverts or removes them."));
}

/*
 * A fact's period may span a version that is closed and the one that follows it. Its foreign key
 * holds only when both are written, so all steps then count as one statement for AFTER triggers.
 * Linked facts follow within that statement, before their foreign key is checked.
 */
static void
make_all_changes(Steps *steps, int64 *written)
{
	Changes *changes = steps->changes;
	bool as_one = steps->following != NULL || has_period_reference(changes->map->target);
	int64 total = 0;
	bool is_first = true;

	if (as_one)
		AfterTriggerBeginQuery();
	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
	{
		if (changes->queues[kind] == NULL)
			continue;
		steps->doing = kind == CHANGE_INSERT   ? "inserting"
					   : kind == CHANGE_DELETE ? "deleting"
											   : "updating";
		if (!is_first && kind != CHANGE_INSERT)
			follow_rows(steps, kind);
		is_first = false;
		make_changes(steps, kind, !as_one, &written[kind]);
		progress_report(total += written[kind]);
	}
	if (as_one)
	{
		EState *estate = CreateExecutorState();

		steps->doing = "writing";
		following_finish(steps->following);
		AfterTriggerEndQuery(estate);
		ExecResetTupleTable(estate->es_tupleTable, false);
		ExecCloseResultRelations(estate);
		FreeExecutorState(estate);
	}
}

typedef struct Context
{
	const Steps *steps;
	const char *target;
} Context;

static void
show_step(void *arg)
{
	const Context *context = arg;

	errcontext("while %s versions of target \"%s\"", context->steps->doing, context->target);
}

/* Makes all the queued changes, and counts those of each kind in "written". With
 * "inserts_in_bulk" it leaves the last step to the bulk path. */
void
statements_write(Changes *changes, const Following *following, bool inserts_in_bulk, int64 *written)
{
	MemoryContext memory = CurrentMemoryContext;
	Steps *steps = palloc(sizeof(Steps));
	const CascadeWatch *watch = cascades_watch(changes);
	ErrorContextCallback callback = {error_context_stack, show_step,
									 &(Context){steps, get_rel_name(changes->map->target)}};

	lock_rows(changes);
	*steps = (Steps){changes, following, inserts_in_bulk, keep_snapshot(), .doing = "writing"};
	PG_TRY();
	{
		error_context_stack = &callback;
		make_all_changes(steps, written);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		if (geterrcode() == ERRCODE_FOREIGN_KEY_VIOLATION)
			rethrow_with_version(changes, steps->before);
		PG_RE_THROW();
	}
	PG_END_TRY();
	cascades_refuse(watch);

	UnregisterSnapshot(steps->start);
	for (ChangeKind kind = 0; kind < NCHANGE_KINDS; kind++)
		UnregisterSnapshot(steps->before[kind]);
}
