/*
 * misreadings.c
 *	  Refuses a run whose definition no longer fits its source.
 *
 * The rules are the PL/pgSQL in sql/sources. This file spares a run the calls that cannot refuse
 *it.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/routine.h"
#include "catalog/pg_type_d.h"
#include "commands/run.h"
#include "definition/placeholder.h"
#include "utils/lsyscache.h"

static void
require_placeholders(const ColumnMap *map)
{
	const char *word = map->def->option[OPTION_UNCHANGED_VALUE];
	ListCell *cell;

	if (word == NULL)
		return;
	foreach(cell, map->source->named[OPTION_PARTIAL_COLS])
	{
		Oid type = getBaseType(source_type_of(map->source, lfirst(cell)).type);

		if (!placeholder_fits(word, type))
			(void) routine_call("refuse_no_placeholder", typed_relation(map->target),
								typed_text(lfirst(cell)),
								(Typed){REGTYPEOID, ObjectIdGetDatum(type), false});
	}
}

static void
vet_successors(const Job *job, State *state)
{
	const ColumnMap *map = job->map;
	StringInfo missing = NULL;
	StringInfo columns;
	Typed settled;

	for (Option option = 0; option < NOPTIONS; option++)
	{
		if (map->source->missing[option] == NIL)
			continue;
		if (missing == NULL)
			missing = json_begin();
		json_put_texts(missing, option_names[option], map->source->missing[option]);
	}
	if (missing == NULL)
		return;
	columns = json_begin();
	json_put_object(columns, "missing", json_end(missing));
	json_put_texts(columns, "starred", map->source->star);
	settled = routine_call("vet_successors", typed_relation(map->target),
						   typed_json(map->def->stored), typed_json(json_end(columns)),
						   typed_json(state->settled), typed_flag(job->force));
	state->settled = settled.is_null ? NULL : DatumGetJsonbP(settled.value);
}

/* A definition that goes by marks has given its word on lateness. */
static void
vet_expired_rows(const Job *job, State *state)
{
	Typed known;

	if (!job->is_catch_up || job->map->def->lookback != NULL ||
		state->expired_before == INSTANT_MIN)
		return;
	known = routine_call("vet_expired_rows", typed_relation(job->map->target),
						 typed_json(job->map->def->stored),
						 (Typed){TIMESTAMPTZOID, TimestampTzGetDatum(state->expired_before), false},
						 typed_json(state->expired_rows), typed_flag(job->force));
	state->expired_rows = known.is_null ? NULL : DatumGetJsonbP(known.value);
}

/* It notes in the state what force settles. */
void
refuse_misreadings(const Job *job, State *state)
{
	const ColumnMap *map = job->map;

	if (map->source->valid_until != NULL && map->source->deleted_when == NULL)
		(void) routine_call("refuse_marker_rows", typed_relation(map->target),
							typed_text(map->def->option[OPTION_SOURCE]));
	require_placeholders(map);
	vet_successors(job, state);
	vet_expired_rows(job, state);
}
