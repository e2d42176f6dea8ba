/*
 * adopt.c
 *	  Fitting a definition to rows that are already there.
 */
#include "postgres.h"

#include "backend/backend.h"
#include "base/ranges.h"
#include "commands/adopt.h"
#include "engine/inspect.h"
#include "miscadmin.h"
#include "read/chain_index.h"
#include "read/source_facts.h"
#include "utils/lsyscache.h"
#include "write/target_table.h"

/* 9000-01-01. A later valid_to stands for "open" in some tool's convention. */
#define FAR_FUTURE (INT64CONST(2556698) * USECS_PER_DAY)

typedef struct Adoption
{
	const ColumnMap *map;
	bool force;
	ProblemSummary problems;
	TimeRange events; /* the oldest and the newest, both included */
} Adoption;

static void
note_event(Adoption *adoption, Row *row, Instant at, Instant *previous)
{
	const ColumnMap *map = adoption->map;
	Oid type = map->calendar->type;

	if (at >= FAR_FUTURE && !adoption->force)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" has a version of key %s that would count as an event at %s",
				   get_rel_name(map->target), row_key_text(map, row), instant_text(type, at)),
			errhint(
				"If that value marks open versions, set valid_to_current to it. Otherwise pass force => true."));
	if (at > *previous && at < bucket_of(map->calendar, *previous).end && !adoption->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target \"%s\" has finer versions than grain \"%s\" keeps",
					   get_rel_name(map->target), map->def->option[OPTION_GRAIN]),
				errdetail("Key %s has events at %s and at %s, and a run would drop one.",
						  row_key_text(map, row), instant_text(type, *previous),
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

	inspect_chain(adoption->map, stored, summarize_problem, &adoption->problems);
	stored = first_start_restore(adoption->map, stored);
	for (int i = 0; i < stored.count; i++)
	{
		Row *row = &stored.rows[i];

		CHECK_FOR_INTERRUPTS();
		if (packed_is_empty(row->packed))
			continue;
		note_event(adoption, row, row->packed->at, &previous);
		if (row->packed->until < (i + 1 < stored.count ? row[1].packed->at : INSTANT_MAX))
			note_event(adoption, row, row->packed->until, &previous);
	}
}

static void
set_first_marks(CatalogEntry *entry, const ColumnMap *map, TimeRange events)
{
	State *state = &entry->state;
	TimestampTz clock = GetCurrentTimestamp();
	TimestampTz newest = Min(calendar_to_utc(map->calendar, events.end), clock);

	state->caught_up = instant_add(newest, 1);
	ranges_add(state->covered, calendar_to_utc(map->calendar, events.start), state->caught_up);
	for (int part = 0; part < map->source->nparts; part++)
	{
		TimestampTz loaded = source_newest_load(map, part, clock);

		state_mark(state, map->source->parts[part].label)->at = Min(newest, loaded);
	}
}

/* Vets the rows of a target, and gives it an index unless it has duplicates. */
void
adopt_rows(CatalogEntry *entry, const Source *source, bool set_marks, bool force)
{
	ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);
	Adoption adoption = {map, force, {map, CurrentMemoryContext}, {INSTANT_MAX, INSTANT_MIN}};

	inspect_keys(map, adopt_key, &adoption);
	inspect_ids(map, summarize_problem, &adoption.problems);
	if (adoption.problems.count > 0)
		ereport(WARNING,
				errmsg_plural("the history in \"%s\" has %lld problem",
							  "the history in \"%s\" has %lld problems", adoption.problems.count,
							  get_rel_name(entry->target), (long long) adoption.problems.count),
				errdetail("%s", adoption.problems.first),
				errhint("scd2.verify lists them, and scd2.repair mends the plain ones."));
	if (!adoption.problems.has_duplicates && !target_has_index(map))
		target_create_index(map);

	if (adoption.events.end == INSTANT_MIN || !entry->def->strategy->has_ranges)
		return;
	entry->state.horizon =
		Max(entry->state.horizon, bucket_of(map->calendar, adoption.events.end).end);
	if (set_marks)
		set_first_marks(entry, column_map_for_run(entry->def, source, entry->target, NIL),
						adoption.events);
}

/* For rows that were put into a target after it was defined, and before any run wrote to it. */
void
adopt_copied_rows(CatalogEntry *entry, const Source *source)
{
	adopt_rows(entry, source, false, true);
	entry->state.has_rows = true;
}

static void
fill_key(void *arg, RowArray stored)
{
	Writer *writer = arg;

	stored = first_start_restore(writer->map, stored);
	for (Row *row = stored.rows; row < stored.rows + stored.count; row++)
	{
		Version version = {.from = row->packed->at,
						   .until = row->packed->until,
						   .row = row,
						   .kept = row,
						   .stored = row,
						   .is_marker = row->packed->kind == ROW_MARKER,
						   .change = CHANGE_REPLACE,
						   .start = packed_start(row->packed),
						   .number = row - stored.rows + 1};

		CHECK_FOR_INTERRUPTS();
		build_version(writer->builder, &version);
		writer_put(writer, CHANGE_REPLACE, row);
	}
}

/* Gives stored rows their values in bookkeeping columns that have just been added. */
void
adopt_fill_meta(const CatalogEntry *entry, List *metas)
{
	ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);
	Writer *writer;

	/* Which source a stored row came from is not known. */
	metas = list_delete_int(metas, META_SOURCE);
	if (metas == NIL)
		return;

	backend_of(entry->target)
		->require_local(entry->target, "adding a bookkeeping column to stored rows");
	writer = writer_begin(map, NULL, false);
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		writer->builder->fills[meta] &= list_member_int(metas, meta) || meta == META_WRITTEN_AT;
	writer->builder->renews = true;
	inspect_keys(map, fill_key, writer);
	writer_finish(writer);
}
