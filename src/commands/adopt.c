/*
 * adopt.c
 *	  Fitting a definition to rows that are already there.
 */
#include "postgres.h"

#include "backend/backend.h"
#include "base/names.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "commands/adopt.h"
#include "ddl/target_table.h"
#include "engine/inspect.h"
#include "miscadmin.h"
#include "read/chain_index.h"
#include "read/source_facts.h"
#include "utils/lsyscache.h"

typedef struct Adoption
{
	const ColumnMap *map;
	ProblemSummary problems;
	TimeRange events; /* the oldest and the newest, both included */
} Adoption;

static void
note_event(Adoption *adoption, Instant at)
{
	adoption->events.start = Min(adoption->events.start, at);
	adoption->events.end = Max(adoption->events.end, at);
}

static void
adopt_key(void *arg, RowArray stored)
{
	Adoption *adoption = arg;

	inspect_chain(adoption->map, stored, summarize_problem, &adoption->problems);
	stored = first_start_restore(adoption->map, stored);
	for (int i = 0; i < stored.count; i++)
	{
		Row *row = &stored.rows[i];

		CHECK_FOR_INTERRUPTS();
		if (packed_is_empty(row->packed))
			continue;
		note_event(adoption, row->packed->at);
		if (row->packed->until < (i + 1 < stored.count ? row[1].packed->at : INSTANT_MAX))
			note_event(adoption, row->packed->until);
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

/* Warns of damage in the rows of a target, and gives it an index unless it has duplicates. */
void
adopt_rows(CatalogEntry *entry, const Source *source, bool set_marks)
{
	ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);
	Adoption adoption = {map, {map, CurrentMemoryContext}, {INSTANT_MAX, INSTANT_MIN}};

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
	entry->state.merged_until =
		Max(entry->state.merged_until, bucket_of(map->calendar, adoption.events.end).end);
	if (set_marks)
		set_first_marks(entry, column_map_for_run(entry->def, source, entry->target, NIL),
						adoption.events);
}

/* For rows that were put into a target after it was defined, and before any run wrote to it. */
void
adopt_copied_rows(CatalogEntry *entry, const Source *source)
{
	remote_reads_begin(source->parts[0].is_remote);
	(void) routine_call("vet_adopted_ends", typed_relation(entry->target),
						typed_json(entry->def->stored));
	remote_reads_end(source->parts[0].is_remote);
	adopt_rows(entry, source, false);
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
adopt_fill_roles(const CatalogEntry *entry, List *roles)
{
	ColumnMap *map = column_map_for_target(entry->def, entry->target, NIL);
	Writer *writer;

	if (roles == NIL)
		return;

	backend_of(entry->target)
		->require_local(entry->target, "adding a bookkeeping column to stored rows");
	writer = writer_begin(map, NULL, false);
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
		writer->builder->fills[meta] &= name_in(roles, meta_names[meta]) || meta == META_WRITTEN_AT;
	writer->builder->renews = true;
	inspect_keys(map, fill_key, writer);
	writer_finish(writer);
}
