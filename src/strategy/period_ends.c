/*
 * period_ends.c
 *	  The guard against periods whose ends follow another tool's convention.
 *
 * The rules are in src/sql/periods/, and their query sorts the whole source, which would double the
 * time of a run. So the run counts a few things as it goes, and the query is asked only if those
 * counts leave it a chance of finding something. They may err only on that side.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "catalog/pg_type_d.h"
#include "common/hashfn.h"
#include "read/source_filter.h"
#include "strategy/period_ends.h"
#include "utils/builtins.h"

/* 2038-01-19, where a 32-bit clock ends, and somewhat less than ten years. */
#define EPOCH_END (13898 * USECS_PER_DAY)
#define FAR_AHEAD (3640 * USECS_PER_DAY)

/* 2100-01-01 and 2200-01-01. */
#define YEAR_2100 (36525 * USECS_PER_DAY)
#define YEAR_2200 (73049 * USECS_PER_DAY)

static bool
may_be_sentinel(Instant end)
{
	return (end > YEAR_2100 - 2 * USECS_PER_DAY && end < YEAR_2100 + 2 * USECS_PER_DAY) ||
		   (end > YEAR_2200 - 2 * USECS_PER_DAY && end != INSTANT_MAX);
}

static bool
may_be_far(const Job *job, Instant end)
{
	return end != INSTANT_MAX &&
		   (end > job->clock + FAR_AHEAD ||
			(end > EPOCH_END - 2 * USECS_PER_DAY && end < EPOCH_END + 2 * USECS_PER_DAY));
}

/* A day may be longer or shorter where the clock changes. */
static bool
may_be_inclusive(Instant end, Instant next)
{
	uint64 gap = (uint64) next - (uint64) end;

	return end < next &&
		   (gap <= USECS_PER_SEC || (gap >= 22 * USECS_PER_HOUR && gap <= 26 * USECS_PER_HOUR));
}

/* Counts a key's source rows, which are unpacked and in time order. Of one start, the longest. */
void
period_ends_count(const Job *job, RowArray rows, EndCounts *counts)
{
	const ColumnMap *map = job->map;
	Instant end = INSTANT_MIN;

	if (rows.count == 0)
		return;
	for (const Row *row = rows.rows; row < rows.rows + rows.count; row++)
	{
		if (row > rows.rows && row->packed->at > row[-1].packed->at)
		{
			counts->pairs++;
			counts->abutting += end == row->packed->at;
			counts->near += may_be_inclusive(end, row->packed->at);
			end = INSTANT_MIN;
		}
		if (row->nulls[map->until_column])
			end = INSTANT_MAX;
		else
			end = Max(end, instant_from_datum(map->calendar->type, row->values[map->until_column]));
		counts->sentinels += may_be_sentinel(end);
	}
	counts->keys++;
	if (may_be_far(job, end))
		counts->far[hash_bytes((const unsigned char *) &end, sizeof(end)) % FAR_END_SLOTS]++;
}

static bool
suspects_far_end(const Job *job, const EndCounts *counts)
{
	for (int i = 0; i < FAR_END_SLOTS; i++)
	{
		if (counts->sentinels > 0 || counts->far[i] * 2 > counts->keys)
			return job->map->def->option[OPTION_VALID_TO_CURRENT] == NULL;
	}
	return false;
}

static bool
suspects_gaps(const Job *job, const EndCounts *counts)
{
	return counts->near * 2 > counts->pairs && counts->near > counts->abutting * 10 &&
		   json_get_text(job->settled, "real_gaps") == NULL;
}

/* The key, the start and the end of the source's rows, or of those that a filter picks. */
static char *
periods_sql(const Job *job, const char *key_filter)
{
	const ColumnMap *map = job->map;
	SourceFilter filter = {job->ranges, key_filter, NULL_TIMES_UNSEEN};
	StringInfo sql = makeStringInfo();

	for (int part = 0; part < map->source->nparts; part++)
		appendStringInfo(sql, "%sSELECT %s, %s, %s FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 list_text(column_map_keys_sql(map)), map->time_sql,
						 map->source->valid_until->sql, map->source->parts[part].from,
						 source_condition(map, filter));
	return sql->data;
}

/* Reads the source under the run's snapshot, and refuses the job or returns what is then settled.
 */
static Jsonb *
judge(const Job *job, Jsonb *settled)
{
	const ColumnMap *map = job->map;
	Typed result =
		routine_call("run_conventions_sql", typed_text(periods_sql(job, NULL)),
					 typed_text(job->key_filter ? periods_sql(job, job->key_filter) : NULL),
					 (Typed){INT4OID, Int32GetDatum(map->nkeys), false},
					 (Typed){REGTYPEOID, ObjectIdGetDatum(map->calendar->type), false},
					 (Typed){REGTYPEOID, ObjectIdGetDatum(map->source->valid_until->type), false});
	Datum seen;

	if (!query_value(TextDatumGetCString(result.value), &seen))
		elog(ERROR, "the query for the conventions of periods gave no value");
	result =
		routine_call("judge_conventions", typed_json(DatumGetJsonbP(seen)),
					 typed_json(map->def->stored), typed_json(settled), typed_flag(job->force));
	return result.is_null ? NULL : DatumGetJsonbP(result.value);
}

/* RunMethods.vet_source. */
void
period_ends_vet(const Job *job, const Outcome *outcome)
{
	const EndCounts *counts = &outcome->periods.ends;

	if (suspects_far_end(job, counts) || (!job->force && suspects_gaps(job, counts)))
		(void) judge(job, job->settled);
}

/* RunMethods.advance: remembers that the gaps are real, if only force let them pass. */
void
period_ends_settle(State *state, const Job *job, const Outcome *outcome)
{
	if (job->force && suspects_gaps(job, &outcome->periods.ends))
		state->settled = judge(job, state->settled);
}
