/*
 * dump_guards.c
 *	  Refuses dumps under which deleted keys would stay alive.
 *
 * The refusals are in src/sql/dumps, which both editions share.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "read/source_facts.h"
#include "strategy/dumps.h"

/* How many of the latest dumps a listed source may miss. */
#define MAX_MISSED_DUMPS 3

/* A key with rows at two instants, as text. */
typedef struct Repeat
{
	const ColumnMap *map;
	char *key; /* NULL if there is none */
	char *first;
	char *last;
} Repeat;

static void
read_repeat(void *arg, TupleTableSlot *slot)
{
	Repeat *repeat = arg;
	Oid type = repeat->map->calendar->type;

	repeat->first = instant_text(type, instant_from_datum(type, slot->tts_values[0]));
	repeat->last = instant_text(type, instant_from_datum(type, slot->tts_values[1]));
	repeat->key = key_text(repeat->map, slot->tts_values + 2, slot->tts_isnull + 2);
}

/*
 * Unless the grain was given, refuses a key with rows at two instants of one day. Only days whose
 * rows differ in time are read again.
 */
void
check_one_dump_a_day(const Job *job, const DumpArray *deliveries)
{
	const ColumnMap *map = job->map;
	const Source *source = map->source;
	const char *aliases = column_aliases(map->nkeys);
	RangeSet *days = ranges_empty();
	StringInfo edges = makeStringInfo();
	StringInfo rows = makeStringInfo();
	Repeat repeat = {map};
	DumpArray all = {0};

	if (option_is_given(map->def, OPTION_GRAIN))
		return;
	for (int part = 0; part < source->nparts; part++)
		dumps_note_all(&all, map->calendar, &deliveries[part]);
	for (const Dump *dump = all.dumps; dump < all.dumps + all.count; dump++)
	{
		if (dump->first == dump->at || ranges_find(job->ranges, dump->at) == NULL)
			continue;
		ranges_add(days, dump->bucket.start, dump->bucket.end);
		appendStringInfo(edges, "%s%s", edges->len > 0 ? ", " : "",
						 instant_sql(map->calendar->type, dump->first));
	}
	if (days->count == 0)
		return;

	for (int part = 0; part < source->nparts; part++)
		appendStringInfo(rows, "%sSELECT %s, %s FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 map->time_sql, list_text(column_map_keys_sql(map)),
						 source->parts[part].from, time_condition(map, days));
	query_each(psprintf("SELECT pg_catalog.min(at), pg_catalog.max(at), %s FROM (%s) dumps (at, %s)"
						" GROUP BY pg_catalog.width_bucket(at, ARRAY[%s]), %s"
						" HAVING pg_catalog.min(at) OPERATOR(pg_catalog.<) pg_catalog.max(at)"
						" ORDER BY 1, %s LIMIT 1",
						aliases, rows->data, aliases, edges->data, aliases, aliases),
			   read_repeat, &repeat);
	if (repeat.key != NULL)
		(void) routine_call("refuse_two_dumps", typed_text(repeat.key), typed_text(repeat.first),
							typed_text(repeat.last));
}

/* The instant of a source's latest dump, or INSTANT_MIN if it has delivered none. */
static Instant
latest_dump(const Job *job, int part, const DumpArray *remembered)
{
	Instant latest = source_newest(job->map, part);

	if (remembered->count > 0)
		latest = Max(latest, remembered->dumps[remembered->count - 1].at);
	if (latest != INSTANT_MIN || job->first_dumps[part] == INSTANT_MAX)
		return latest;

	/* Its dumps have left it, and may be any of those that were never noted. */
	return Max(job->first_dumps[part], instant_add(dumps_known_from(job), -1));
}

/* The number of dumps, in the source or remembered, after that of an instant. */
static int
count_dumps_after(const Job *job, Instant at)
{
	const ColumnMap *map = job->map;
	RangeSet *later = ranges_of(bucket_of(map->calendar, at).end, INSTANT_MAX);
	const DumpArray *present = source_find_deliveries(map, later);
	const DumpArray *remembered = remembered_deliveries(job, later);
	DumpArray all = {0};

	for (int part = 0; part < map->source->nparts; part++)
	{
		dumps_note_all(&all, map->calendar, &present[part]);
		dumps_note_all(&all, map->calendar, &remembered[part]);
	}
	return all.count;
}

/*
 * Refuses a catch-up if a listed source has stopped delivering, and so holds up the deletions of
 * all. With force, it notes in the state that this source may.
 */
void
check_quiet_sources(const Job *job, State *state)
{
	const ColumnMap *map = job->map;
	const Source *source = map->source;
	const DumpArray *remembered;
	Instant *latest;
	Instant newest = INSTANT_MIN;

	if (job->first_dumps == NULL || !job->is_catch_up || job->purpose != PURPOSE_WRITE ||
		!deletes_missing_keys(map->def))
		return;
	remembered = remembered_deliveries(job, ranges_of(INSTANT_MIN, INSTANT_MAX));
	latest = palloc(source->nparts * sizeof(Instant));
	for (int part = 0; part < source->nparts; part++)
	{
		latest[part] = latest_dump(job, part, &remembered[part]);
		newest = Max(newest, latest[part]);
	}

	for (int part = 0; part < source->nparts; part++)
	{
		const char *label = source->parts[part].label;
		int missed;

		if (TIMESTAMP_NOT_FINITE(latest[part]) ||
			newest < bucket_of(map->calendar, latest[part]).end ||
			name_in(json_get_texts(state->settled, "quiet_sources"), label))
			continue;
		missed = count_dumps_after(job, latest[part]);
		if (missed > MAX_MISSED_DUMPS)
			state->settled = DatumGetJsonbP(
				routine_call("settle_quiet_source", typed_json(state->settled), typed_text(label),
							 (Typed){INT4OID, Int32GetDatum(missed)}, typed_flag(job->force))
					.value);
	}
}
