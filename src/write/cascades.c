/*
 * cascades.c
 *	  Keeps a write from deleting rows of another table through ON DELETE CASCADE.
 *
 * The check is PL/pgSQL that both editions share; cascade_counts.sql says how it works. This file
 * spares it to the writes that cannot cascade.
 */
#include "postgres.h"

#include "access/table.h"
#include "base/query.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "write/cascades.h"

struct CascadeWatch
{
	Oid target;
	char *counts; /* as JSON */
	int nest;	  /* of the settings */
};

static bool
table_cascades(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool found = false;

	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		found |= table->trigdesc->triggers[i].tgfoid == F_RI_FKEY_CASCADE_DEL;
	table_close(table, NoLock);
	return found;
}

/* To a key that leads to one partition, an update that moves the row out is a deletion. */
static bool
may_cascade(const Changes *changes)
{
	bool may_move = has_subclass(changes->map->target);
	bool may_delete = changes->queues[CHANGE_DELETE] != NULL;
	ListCell *cell;

	for (ChangeKind kind = 0; kind < CHANGE_INSERT; kind++)
		may_delete |= may_move && changes->queues[kind] != NULL;
	if (!may_delete)
		return false;
	foreach(cell, find_all_inheritors(changes->map->target, RowExclusiveLock, NULL))
	{
		if (table_cascades(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* Notes how many rows have been deleted so far, and has the server count the next ones. */
CascadeWatch *
cascades_watch(const Changes *changes)
{
	CascadeWatch *watch;
	Datum counts;

	if (!may_cascade(changes) ||
		!query_value(psprintf("SELECT scd2_engine.cascade_counts('%u')::pg_catalog.text",
							  changes->map->target),
					 &counts))
		return NULL;

	watch = palloc(sizeof(CascadeWatch));
	*watch = (CascadeWatch){changes->map->target, TextDatumGetCString(counts), NewGUCNestLevel()};
	(void) set_config_option("track_counts", "on", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 0, false);
	return watch;
}

/* Raises an error, which takes the write back, if it has deleted rows of another table. */
void
cascades_refuse(const CascadeWatch *watch)
{
	Datum ignored;

	if (watch == NULL)
		return;
	AtEOXact_GUC(true, watch->nest);
	(void) query_value(psprintf("SELECT scd2_engine.refuse_cascaded('%u', %s)", watch->target,
								quote_literal_cstr(watch->counts)),
					   &ignored);
}
