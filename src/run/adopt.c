/*
 * adopt.c
 *	  Fitting a definition to rows that are already there.
 */
#include "postgres.h"

#include "citus/citus.h"
#include "definition/target.h"
#include "engine/inspect.h"
#include "engine/survey.h"
#include "miscadmin.h"
#include "run/adopt.h"
#include "util/query.h"
#include "utils/lsyscache.h"

/* 9000-01-01. A later valid_to stands for "open" in some tool's convention. */
#define FAR_FUTURE (INT64CONST(2556698) * USECS_PER_DAY)

typedef struct Adoption
{
	const Layout *layout;
	bool force;
	ProblemSummary problems;
	TimeRange events; /* the oldest and the newest, both included */
} Adoption;

static void
note_event(Adoption *adoption, Row *row, Instant at, Instant *previous)
{
	const Layout *layout = adoption->layout;
	Oid type = layout->calendar->type;

	if (at >= FAR_FUTURE && !adoption->force)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" has a version of key %s that would count as an event at %s",
				   get_rel_name(layout->target), row_key_text(layout, row), instant_text(type, at)),
			errhint(
				"If that value marks open versions, set valid_to_current to it. Otherwise pass force => true."));
	if (at > *previous && at < bucket_of(layout->calendar, *previous).end && !adoption->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target \"%s\" has finer versions than grain \"%s\" keeps",
					   get_rel_name(layout->target), layout->def->option[OPTION_GRAIN]),
				errdetail("Key %s has events at %s and at %s, and a run would drop one.",
						  row_key_text(layout, row), instant_text(type, *previous),
						  instant_text(type, at)),
				errhint("Choose a finer grain, or pass force => true."));

	adoption->events.start = Min(adoption->events.start, at);
	adoption->events.end = Max(adoption->events.end, at);
	*previous = at;
}

static void
adopt_key(void *arg, RowArray stored)
{
	Adoption *adoption = arg;
	Instant previous = INSTANT_MIN;

	inspect_chain(adoption->layout, stored, summarize_problem, &adoption->problems);
	for (int i = 0; i < stored.count; i++)
	{
		Row *row = &stored.rows[i];

		CHECK_FOR_INTERRUPTS();
		if (item_is_empty(row->item))
			continue;
		note_event(adoption, row, row->item->at, &previous);
		if (row->item->until < (i + 1 < stored.count ? row[1].item->at : INSTANT_MAX))
			note_event(adoption, row, row->item->until, &previous);
	}
}

static void
set_first_marks(Entry *entry, const Layout *layout, TimeRange events)
{
	State *state = &entry->state;
	TimestampTz clock = GetCurrentTimestamp();
	TimestampTz newest = Min(calendar_to_utc(layout->calendar, events.end), clock);

	state->caught_up = instant_add(newest, 1);
	ranges_add(state->covered, calendar_to_utc(layout->calendar, events.start), state->caught_up);
	for (int part = 0; part < layout->source->nparts; part++)
	{
		TimestampTz loaded = survey_newest_load(layout, part, clock);

		state_mark(state, layout->source->parts[part].label)->at = Min(newest, loaded);
	}
}

/* Vets the rows of a target, and gives it an index unless it has duplicates. */
void
adopt_rows(Entry *entry, const Source *source, bool set_marks, bool force)
{
	Layout *layout = layout_for_target(entry->def, entry->target, NIL);
	Adoption adoption = {layout, force, {layout, CurrentMemoryContext}, {INSTANT_MAX, INSTANT_MIN}};

	inspect_keys(layout, adopt_key, &adoption);
	inspect_ids(layout, summarize_problem, &adoption.problems);
	if (adoption.problems.count > 0)
		ereport(WARNING,
				errmsg_plural("the history in \"%s\" has %lld problem",
							  "the history in \"%s\" has %lld problems", adoption.problems.count,
							  get_rel_name(entry->target), (long long) adoption.problems.count),
				errdetail("%s", adoption.problems.first),
				errhint("scd2.verify lists them, and scd2.repair mends the plain ones."));
	if (!adoption.problems.has_duplicates && !target_has_index(layout))
		target_create_index(layout);

	if (adoption.events.end == INSTANT_MIN || reads_current_state(entry->def))
		return;
	entry->state.horizon =
		Max(entry->state.horizon, bucket_of(layout->calendar, adoption.events.end).end);
	if (set_marks)
		set_first_marks(entry, layout_for_run(entry->def, source, entry->target, NIL),
						adoption.events);
}

static void
fill_key(void *arg, RowArray stored)
{
	Writer *writer = arg;

	for (Row *row = stored.rows; row < stored.rows + stored.count; row++)
	{
		Version version = {
			row->item->at, row->item->until, row, row, row, row->item->kind == ITEM_MARKER,
			CHANGE_REPLACE};

		CHECK_FOR_INTERRUPTS();
		form_version(writer->former, &version);
		writer_put(writer, CHANGE_REPLACE, row);
	}
}

/* Gives stored rows their values in bookkeeping columns that have just been added. */
void
adopt_fill_roles(const Entry *entry, List *roles)
{
	Layout *layout = layout_for_target(entry->def, entry->target, NIL);
	Writer *writer;

	/* Which source a stored row came from is not known. */
	roles = list_delete_int(roles, ROLE_SOURCE);
	if (roles == NIL)
		return;

	citus_refuse(entry->target, "adding a bookkeeping column to stored rows");
	writer = writer_begin(layout, NULL, false);
	for (Role role = 0; role < NROLES; role++)
		writer->former->fills[role] = list_member_int(roles, role);
	inspect_keys(layout, fill_key, writer);
	writer_finish(writer);
}

/* Keeps open versions open when valid_to_current changes. */
void
adopt_valid_to_current(const Entry *entry, const Definition *before)
{
	const Definition *def = entry->def;
	Layout *layout = layout_for_target(def, entry->target, NIL);
	Oid type = layout->calendar->type;
	const char *valid_to = role_sql(layout, ROLE_VALID_TO);
	Instant old = instant_parse(before->option[OPTION_VALID_TO_CURRENT], type, before->zone,
								"valid_to_current");

	query_command(psprintf(
		"UPDATE %s SET %s = %s WHERE %s OPERATOR(pg_catalog.>=) %s", relation_sql(entry->target),
		valid_to,
		def->option[OPTION_VALID_TO_CURRENT] ? instant_sql(type, layout->open_from) : "NULL",
		valid_to, instant_sql(type, layout_round(layout, ROLE_VALID_TO, old))));
}
