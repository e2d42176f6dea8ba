/*
 * job.c
 *	  What one computation of chains is to do, and what it met.
 */
#include "postgres.h"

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
	SourceTally seen = tally_empty(job->map);

	if (job->sums_up)
		seen.days = palloc0(job->map->source->nparts * sizeof(Digests));
	return (Outcome){.seen = seen,
					 .read = job->ranges,
					 .deliveries = palloc0(job->map->source->nparts * sizeof(DumpArray))};
}

/* Whether a lost event is the one to report. That must not depend on the order of the keys. */
bool
is_first_loss(const Outcome *outcome, const char *key, Instant at)
{
	return outcome->lost_key == NULL || at < outcome->lost_at ||
		   (at == outcome->lost_at && strcmp(key, outcome->lost_key) < 0);
}
