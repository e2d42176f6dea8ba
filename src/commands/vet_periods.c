/*
 * vet_periods.c
 *	  Warns of a source of periods that seems to follow another convention than the definition.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "commands/define.h"
#include "utils/builtins.h"

/*
 * The day, second, millisecond or microsecond by which most periods of the source's first part end
 * before the next, as SQL. NULL if there is none, or if any period ends where the next begins.
 */
static char *
inclusive_step(const Source *source)
{
	const char *start = source->updated_at->sql;
	Oid type = source->valid_until->type;
	const char *steps =
		type == DATEOID
			? "VALUES ('1', 1)"
			: "SELECT pg_catalog.format('interval %L', s), s::interval FROM (VALUES ('1 s'), ('1 ms'), ('1 us')) v (s)";
	Datum step;

	if (type != source->updated_at->type ||
		!query_value(
			psprintf(
				"SELECT name FROM (SELECT %s AS ends, pg_catalog.lead(%s) OVER (PARTITION BY %s ORDER BY %s) AS next FROM %s) periods,"
				" (%s) steps (name, step) GROUP BY name"
				" HAVING NOT pg_catalog.bool_or(ends OPERATOR(pg_catalog.=) next)"
				" AND pg_catalog.avg((ends OPERATOR(pg_catalog.=) (next OPERATOR(pg_catalog.-) step))::int) OPERATOR(pg_catalog.>) 0.5",
				source->valid_until->sql, start, name_list_text(source->key), start,
				source->parts[0].from, steps),
			&step))
		return NULL;
	return TextDatumGetCString(step);
}

/* Contracts and price lists often give the last day, and a far date for "open". */
static void
warn_of_ends(const Source *source, const Definition *def)
{
	const char *ends = def->option[OPTION_VALID_UNTIL];
	const char *step = inclusive_step(source);

	if (step != NULL)
		ereport(
			WARNING, errmsg("the ends in valid_until (%s) look inclusive", ends),
			errdetail(
				"Most periods end just before the next begins, and each such gap would be a deletion."),
			errhint("A period leaves out its end. Give valid_until => %s.",
					quote_literal_cstr(psprintf("%s + %s", ends, step))));
	if (def->option[OPTION_VALID_TO_CURRENT] == NULL &&
		query_exists(psprintf(
			"SELECT FROM %s WHERE %s OPERATOR(pg_catalog.>=) '9000-01-01' AND pg_catalog.isfinite(%s)",
			source->parts[0].from, source->valid_until->sql, source->valid_until->sql)))
		ereport(
			WARNING, errmsg("valid_until (%s) has ends from the year 9000 on", ends),
			errdetail("Such a version would not count as open."),
			errhint(
				"If that value marks open periods, set valid_to_current to it, or turn it into NULL with nullif()."));
}

/* A source may be another history, whose marker rows have periods too. */
static void
warn_of_markers(const SourcePart *part)
{
	Datum condition;

	if (OidIsValid(part->relid) &&
		query_value(psprintf("SELECT (scd2.stored_form(target)).is_marker FROM scd2.definitions"
							 " WHERE target OPERATOR(pg_catalog.=) '%u'::pg_catalog.oid"
							 " AND hard_deletes OPERATOR(pg_catalog.=) 'new_record'",
							 part->relid),
					&condition))
		ereport(WARNING, errmsg("source %s is a history with marker rows", part->label),
				errdetail("Each would be read as a period in which its deleted key is alive."),
				errhint("Give deleted_when => %s.",
						quote_literal_cstr(TextDatumGetCString(condition))));
}

/* For a new or changed definition that has a valid_until. */
void
vet_periods(const Source *source, const Definition *def)
{
	warn_of_ends(source, def);
	for (int part = 0; part < source->nparts && source->deleted_when == NULL; part++)
		warn_of_markers(&source->parts[part]);
}
