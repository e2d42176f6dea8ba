/*
 * positions.c
 *	  Under sequence_by, refuses a row that one which has left the source may have voided.
 *
 * Both editions share the work; see sql/catch_up/positions.sql.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_type_d.h"
#include "read/source_filter.h"
#include "slices/slices.h"
#include "utils/builtins.h"

static char *
names_sql(List *names)
{
	List *literals = NIL;
	ListCell *cell;

	foreach(cell, names)
		literals = lappend(literals, quote_literal_cstr(lfirst(cell)));
	return psprintf("ARRAY[%s]::pg_catalog.text[]", names ? list_text(literals) : "");
}

/* A FROM item for all parts of the source. */
char *
whole_source_sql(const Source *source)
{
	StringInfo sql = makeStringInfo();

	for (int part = 0; part < source->nparts; part++)
		appendStringInfo(sql, "%sSELECT * FROM %s", part > 0 ? " UNION ALL " : "",
						 source->parts[part].from);
	return psprintf("(%s) source", sql->data);
}

/* A literal of type tsmultirange. With "closed", each range includes its last microsecond. */
char *
times_sql(const RangeSet *times, bool closed)
{
	List *ranges = NIL;

	for (const TimeRange *time = times->ranges; time < times->ranges + times->count; time++)
		ranges = lappend(ranges,
						 psprintf("[\"%s\",\"%s\"%s",
								  value_text(TIMESTAMPOID, TimestampGetDatum(time->start)),
								  value_text(TIMESTAMPOID, TimestampGetDatum(time->end - closed)),
								  closed ? "]" : ")"));
	return psprintf("'{%s}'", ranges ? list_text(ranges) : "");
}

/* The condition that a source row deletes its key, or all keys. */
char *
is_deletion_sql(const Source *source)
{
	return psprintf("%s IS TRUE OR %s IS TRUE",
					source->deleted_when ? source->deleted_when->sql : "false",
					source->truncated_when ? source->truncated_when->sql : "false");
}

/* The condition that the time from "first" to "last" is pruned. */
static char *
is_pruned_sql(const Job *job)
{
	const RangeSet *pruned =
		ranges_intersect(job_asked_ranges(job), ranges_of(job->pruned_from, INSTANT_MAX));
	Oid type = job->map->calendar->type;
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "false");
	for (int i = 0; i < pruned->count && job->mode != MODE_MERGE && job->key_filter == NULL; i++)
		appendStringInfo(sql, " OR first >= %s AND last < %s",
						 instant_sql(type, pruned->ranges[i].start),
						 instant_sql(type, pruned->ranges[i].end));
	return sql->data;
}

/* Returns the state's "positions" after a job that is yet to be written. They go with its slices.
 */
Jsonb *
follow_positions(const Survey *survey, const Job *job, const State *state)
{
	const ColumnMap *map = job->map;
	const Source *source = map->source;
	Jsonb *known = state->slices != NULL ? state->positions : NULL;
	const RangeSet *ranges = job_asked_ranges(job);
	List *compared =
		map->tracks ? list_concat_copy(source->tracked, source_carried_columns(source)) : NIL;
	List *found;

	if (map->nsequence == 0 || !(map->tracks || can_delete(map->def)))
		return NULL;
	if (ranges->count == 0)
		return known;

	found = query_strings(psprintf(
		"SELECT p::pg_catalog.text"
		" FROM scd2_engine.follow_positions('%u', %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) p"
		" WHERE p IS NOT NULL",
		map->target, known ? quote_literal_cstr(json_text(known)) : "NULL",
		quote_literal_cstr(whole_source_sql(source)), names_sql(source->named[OPTION_SEQUENCE_BY]),
		names_sql(compared), quote_literal_cstr(map->time_sql),
		quote_literal_cstr(is_deletion_sql(source)),
		quote_literal_cstr(time_condition(map, ranges)),
		quote_literal_cstr(job->key_filter ? job->key_filter : "true"),
		quote_literal_cstr(is_pruned_sql(job)), job->force ? "true" : "false",
		job->is_catch_up && known != NULL && survey->parts != NULL
			? times_sql(lost_times(survey, job), true)
			: "NULL"));
	return found ? json_parse(linitial(found)) : NULL;
}
