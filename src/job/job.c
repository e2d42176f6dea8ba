/*
 * job.c
 *	  What one computation of chains is to do, and what it met.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/ranges.h"
#include "job/job.h"

/* Vets a key_filter, and returns it as a condition. NULL gives NULL. */
char *
key_filter_sql(const ColumnMap *map, const char *text)
{
	Expression *filter;

	if (text == NULL)
		return NULL;
	filter = fragment_analyze_key("key_filter", text, column_map_from(map, map->nkeys),
								  column_map_key_names(map));
	fragment_require_boolean("key_filter", filter);
	return filter->sql;
}

/* The outcome of a job that has met nothing yet. */
Outcome
outcome_empty(const Job *job)
{
	int nparts = job->map->source->nparts;
	Outcome outcome = {.read = job->ranges, .newest = INSTANT_MIN, .newest_past = INSTANT_MIN};

	outcome.loaded = palloc(nparts * sizeof(TimestampTz));
	for (int i = 0; i < nparts; i++)
		outcome.loaded[i] = INSTANT_MIN;
	return outcome;
}

/* Whether a lost event is the one to report. That must not depend on the order of the keys. */
bool
is_first_loss(const Outcome *outcome, const char *key, Instant at)
{
	return outcome->lost_key == NULL || at < outcome->lost_at ||
		   (at == outcome->lost_at && strcmp(key, outcome->lost_key) < 0);
}

/* Reads what facts_to_json() wrote, if it is there. */
void
facts_from_json(Job *job, Jsonb *json)
{
	int count;
	int64 *numbers = json_get_ints(json, "extent", &count);

	if (json_get_object(json, "asked") != NULL)
		job->asked = json_get_ranges(json, "asked");
	if (json_get_object(json, "counted") != NULL)
		job->counted = json_get_ranges(json, "counted");
	job->revoked = json_get_ranges(json, "revoked");
	if (count == 2)
	{
		SourceExtent *extent = palloc(sizeof(SourceExtent));

		*extent = (SourceExtent){numbers[0] != 0, numbers[1]};
		job->extent = extent;
	}
	if (json_get_object(json, "dumps") != NULL)
	{
		DumpArray *dumps = palloc0(sizeof(DumpArray));

		numbers = json_get_ints(json, "dumps", &count);
		dumps->dumps = palloc((count + 1) * sizeof(Dump));
		for (int i = 0; i + 1 < count; i += 2)
			dumps->dumps[dumps->count++] =
				(Dump){bucket_of(job->map->calendar, numbers[i]), numbers[i], numbers[i + 1] != 0};
		job->dumps = dumps;
	}
}

/* Writes what a job has been given to know about the whole source. */
void
facts_to_json(const Job *job, StringInfo json)
{
	int64 *numbers;

	if (job->extent != NULL)
		json_put_ints(json, "extent", (int64[]){job->extent->has_rows, job->extent->starts}, 2);
	if (job->asked != NULL)
		json_put_ranges(json, "asked", job->asked);
	if (job->counted != NULL)
		json_put_ranges(json, "counted", job->counted);
	if (job->revoked != NULL && job->revoked->count > 0)
		json_put_ranges(json, "revoked", job->revoked);
	if (job->dumps == NULL)
		return;
	numbers = palloc((job->dumps->count + 1) * sizeof(int64) * 2);
	for (int i = 0; i < job->dumps->count; i++)
	{
		numbers[i * 2] = job->dumps->dumps[i].at;
		numbers[i * 2 + 1] = job->dumps->dumps[i].is_complete;
	}
	json_put_ints(json, "dumps", numbers, job->dumps->count * 2);
}
