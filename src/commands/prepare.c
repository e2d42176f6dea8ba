/*
 * prepare.c
 *	  What must be committed before a run on a backend that writes outside this transaction.
 *
 * Such a backend has to see the columns that the run adds, and cannot add them while this
 * transaction holds a lock on the target.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "base/subtransaction.h"
#include "commands/run.h"
#include "ddl/target_table.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

/*
 * The command that alters the target, or NULL if it needs none. This takes no lock on it.
 * "gains_columns" is whether the source has columns that no run has seen.
 */
static char *
pending_alteration(const CatalogEntry *entry, bool *gains_columns)
{
	Caller caller = become_owner(entry->def, relation_owner(entry->target));
	Source *source = source_open(entry->def);
	char *command;

	AcceptInvalidationMessages();
	backend_check_tables(entry->def, source, entry->target);
	command = target_alter_sql(entry->target, entry->def, source, entry->state.columns, true);
	*gains_columns = names_without(source->stored_names, entry->state.columns) != NIL;
	restore_caller(caller);
	return command;
}

/* Refuses a renamed column before its new name is added. It is rolled back, to free its locks. */
static bool
look_for_renames(void *arg)
{
	const CatalogEntry *entry = arg;
	const Source *source = source_open(entry->def);

	refuse_renamed_columns(
		column_map_for_run(entry->def, source, entry->target, entry->state.columns), &entry->state);
	return false;
}

/* Comes before run_begin(), for a run that writes. */
void
run_prepare(Oid relid, bool force)
{
	const Backend *backend = backend_of(relid);
	CatalogEntry *entry;
	char *command;
	bool gains_columns;

	if (backend->alter_apart == NULL)
		return;
	require_may_change(relid);
	backend->check_transaction(relid);

	query_push_snapshot();
	if (pending_alteration(catalog_read(relid), &gains_columns) != NULL || gains_columns)
	{
		Caller caller;

		entry = catalog_take_turn(relid, false);
		command = pending_alteration(entry, &gains_columns);
		caller = become_owner(entry->def, relation_owner(relid));
		if (command != NULL)
		{
			ErrorData *refusal = force || !entry->state.has_rows
									 ? NULL
									 : try_in_subtransaction(look_for_renames, entry);

			if (refusal != NULL)
				ReThrowError(refusal);
			backend->alter_apart(relid, command);
			AcceptInvalidationMessages();
		}

		/* Citus lets a transaction change a view only if it did so before any parallel query. */
		(void) routine_call("lock_views", typed_relation(relid));
		restore_caller(caller);
	}
	PopActiveSnapshot();
}
