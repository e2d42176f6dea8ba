/*
 * repair.c
 *	  scd2.repair.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "citus/citus.h"
#include "definition/target.h"
#include "engine/inspect.h"
#include "miscadmin.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(scd2_repair);

static bool
column_is_serial(Oid target, const char *name)
{
	Datum sequence;

	return query_value(psprintf("SELECT pg_catalog.pg_get_serial_sequence(%s, %s)",
								quote_literal_cstr(relation_sql(target)), quote_literal_cstr(name)),
					   &sequence);
}

/* The columns in which exact duplicates agree. A surrogate id tells any two rows apart. */
static List *
compared_columns(const Definition *def, Oid target)
{
	List *names = layout_other_columns(layout_for_target(def, target, NIL));
	ListCell *cell;

	foreach(cell, names)
	{
		if (column_is_serial(target, lfirst(cell)))
			names = foreach_delete_current(names, cell);
	}
	return names;
}

static void
require_exact_duplicates(const Layout *layout, Row *a, Row *b, Instant next)
{
	const char *column = NULL;

	row_unpack(layout, a);
	row_unpack(layout, b);
	for (int i = layout->ncolumns - 1; i >= layout->nkeys; i--)
	{
		if (!row_same_bytes(layout, a, b, i))
			column = layout->columns[i].name;
	}
	if (column == NULL && a->item->kind != b->item->kind)
		column = layout->def->role[ROLE_IS_DELETED];
	if (column == NULL && Min(a->item->until, next) != Min(b->item->until, next))
		column = layout->def->role[ROLE_VALID_TO];

	if (column != NULL)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("cannot choose between two versions of key %s that begin at %s",
					   row_key_text(layout, a), instant_text(layout->calendar->type, a->item->at)),
				errdetail("They differ in column \"%s\".", column),
				errhint("Delete the wrong one, and call scd2.repair again."));
}

static void
drop_row(Writer *writer, const Row *row)
{
	form_stored(writer->former, NULL);
	writer_put(writer, CHANGE_DELETE, row);
}

/* Goes from the newest row back, so that the next start is known. */
static void
repair_key(void *arg, RowArray stored)
{
	Writer *writer = arg;
	const Layout *layout = writer->layout;
	Instant next = INSTANT_MAX;
	Row *kept = NULL;

	for (int i = stored.count - 1; i >= 0; i--)
	{
		Row *row = &stored.rows[i];
		const PackedRow *item = row->item;

		CHECK_FOR_INTERRUPTS();
		if (item->at == INSTANT_MIN && item->until == INSTANT_MIN)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("cannot place a version of key %s, whose %s is null",
						   row_key_text(layout, row), layout->def->role[ROLE_VALID_FROM]),
					errhint("Give it a start or delete it, and call scd2.repair again."));

		if (item_is_empty(item))
			drop_row(writer, row);
		else if (kept != NULL && kept->item->at == item->at)
		{
			require_exact_duplicates(layout, kept, row, next);
			drop_row(writer, row);
		}
		else
		{
			next = kept ? kept->item->at : INSTANT_MAX;
			kept = row;
			if (item->until <= next)
				continue;
			form_stored(writer->former, NULL);
			form_end(writer->former, next);
			writer_put(writer, CHANGE_SHRINK, row);
		}
	}
}

Datum
scd2_repair(PG_FUNCTION_ARGS)
{
	Target target = target_open(target_argument(fcinfo), true);
	const Entry *entry = target.entry;
	Session session = target_session(target);
	Layout *layout;
	Writer *writer;
	WriteCounts counts;
	ProblemSummary left = {.context = CurrentMemoryContext};

	citus_refuse(entry->target, "scd2.repair");
	query_push_snapshot();
	left.layout = layout =
		layout_for_target(entry->def, entry->target, compared_columns(entry->def, entry->target));
	writer = writer_begin(layout, NULL, false);
	inspect_keys(layout, repair_key, writer);
	counts = writer_finish(writer);
	if (!target_has_index(layout))
		target_create_index(layout);

	ereport(NOTICE, errmsg("%s repaired: %lld updated, %lld deleted", get_rel_name(entry->target),
						   (long long) counts.updated, (long long) counts.deleted));
	inspect_target(layout_for_target(entry->def, entry->target, NIL), summarize_problem, &left);
	if (left.count > 0)
		ereport(WARNING,
				errmsg_plural("%lld problem is left, since mending it would be a guess",
							  "%lld problems are left, since mending them would be a guess",
							  left.count, (long long) left.count),
				errdetail("%s", left.first), errhint("scd2.verify lists them."));
	PopActiveSnapshot();
	session_leave(session);
	PG_RETURN_VOID();
}
