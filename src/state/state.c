/*
 * state.c
 *	  What runs remember about a target between calls.
 *
 * The JSON form is stored in the catalog and in journals, so later releases must read it.
 * Instants are microseconds since 2000, and a member that is missing is unset.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/ranges.h"
#include "state/state.h"

/* A NULL object gives the state of a new target. */
State
state_from_json(Jsonb *json)
{
	Jsonb *marks = json_get_object(json, "marks");
	State state = {.covered = json_get_ranges(json, "covered"),
				   .ahead = json_get_ranges(json, "ahead"),
				   .caught_up = json_get_int(json, "caught_up", INSTANT_MIN),
				   .merged_until = json_get_int(json, "horizon", INSTANT_MIN),
				   .as_of = json_get_int(json, "as_of", INSTANT_MIN),
				   .expired_before = json_get_int(json, "expired_before", INSTANT_MIN),
				   .expired_rows = json_get_object(json, "expired_rows"),
				   .has_rows = json_get_int(json, "has_rows", 0) != 0,
				   .columns = json_get_texts(json, "columns"),
				   .departed = json_get_texts(json, "departed"),
				   .tables = json_get_object(json, "tables"),
				   .slices = json_get_object(json, "slices"),
				   .first_dumps = json_get_object(json, "first_dumps"),
				   .dumps = json_get_object(json, "dumps"),
				   .positions = json_get_object(json, "positions"),
				   .capture = json_get_object(json, "capture"),
				   .replay = json_get_object(json, "replay"),
				   .settled = json_get_object(json, "settled"),
				   .closed_by = json_get_text(json, "closed_by")};
	ListCell *cell;

	foreach(cell, json_names(marks))
	{
		Jsonb *stored = json_get_object(marks, lfirst(cell));
		Mark *mark = state_mark(&state, lfirst(cell));

		mark->at = json_get_int(stored, "at", INSTANT_MIN);
		mark->at_first_run = json_get_int(stored, "at_first_run", INSTANT_MIN);
	}
	return state;
}

static void
put_instant(StringInfo json, const char *name, Instant at)
{
	if (at != INSTANT_MIN)
		json_put_int(json, name, at);
}

/* The form in which a state is stored. */
Jsonb *
state_to_json(const State *state)
{
	StringInfo json = json_begin();
	StringInfo marks = json_begin();
	ListCell *cell;

	foreach(cell, state->marks)
	{
		const Mark *mark = lfirst(cell);
		StringInfo stored = json_begin();

		put_instant(stored, "at", mark->at);
		put_instant(stored, "at_first_run", mark->at_first_run);
		json_put_object(marks, mark->label, json_end(stored));
	}
	json_put_object(json, "marks", json_end(marks));
	json_put_ranges(json, "covered", state->covered);
	json_put_ranges(json, "ahead", state->ahead);
	put_instant(json, "caught_up", state->caught_up);
	put_instant(json, "horizon", state->merged_until);
	put_instant(json, "as_of", state->as_of);
	put_instant(json, "expired_before", state->expired_before);
	json_put_object(json, "expired_rows", state->expired_rows);
	json_put_int(json, "has_rows", state->has_rows);
	json_put_texts(json, "columns", state->columns);
	if (state->departed != NIL)
		json_put_texts(json, "departed", state->departed);
	json_put_object(json, "tables", state->tables);
	json_put_object(json, "first_dumps", state->first_dumps);
	json_put_object(json, "dumps", state->dumps);
	json_put_object(json, "positions", state->positions);
	json_put_object(json, "capture", state->capture);
	json_put_object(json, "replay", state->replay);
	json_put_object(json, "settled", state->settled);
	if (state->closed_by != NULL)
		json_put_text(json, "closed_by", state->closed_by);
	return json_with_object(json_end(json), "slices", state->slices);
}

/* Makes an unset mark if the source has none. */
Mark *
state_mark(State *state, const char *label)
{
	Mark *mark;
	ListCell *cell;

	foreach(cell, state->marks)
	{
		mark = lfirst(cell);
		if (strcmp(mark->label, label) == 0)
			return mark;
	}
	mark = palloc(sizeof(Mark));
	*mark = (Mark){pstrdup(label), INSTANT_MIN, INSTANT_MIN};
	state->marks = lappend(state->marks, mark);
	return mark;
}

/* The newest mark, or for current state the last as_of. */
TimestampTz
state_high_water(const State *state)
{
	TimestampTz newest = state->as_of;
	ListCell *cell;

	foreach(cell, state->marks)
		newest = Max(newest, ((Mark *) lfirst(cell))->at);
	return newest;
}

/* Clears marks and coverage, so that the next catch-up reads everything. */
void
state_forget_progress(State *state)
{
	state->marks = NIL;
	state->slices = NULL;
	state->first_dumps = NULL;
	state->covered = ranges_empty();
	state->ahead = ranges_empty();
	state->caught_up = INSTANT_MIN;
	state->as_of = INSTANT_MIN;
}
