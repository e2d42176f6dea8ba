/*
 * losses.c
 *	  The guards against a source that has been trimmed or emptied.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "read/source_facts.h"
#include "strategy/strategy.h"
#include "utils/lsyscache.h"

/* What the guards need to know about the whole source. */
SourceExtent
job_extent(const Job *job)
{
	const RunMethods *runs = runs_of(job);
	SourceExtent extent;

	if (job->extent != NULL)
		return *job->extent;
	extent.starts = runs->source_start ? runs->source_start(job->map) : INSTANT_MIN;
	extent.has_rows = source_has_rows_in(job->map, job->ranges);
	return extent;
}

/* Whether the source could lack a part of the time that a job replaces. */
bool
source_may_be_short(const Job *job)
{
	SourceExtent extent = job_extent(job);

	return job->mode == MODE_FULL_REFRESH || !extent.has_rows ||
		   ranges_hull(job->ranges).start < extent.starts;
}

/* Refuses to drop a stored event that the source may only have lost. */
void
check_lost_events(const Job *job, const Outcome *outcome)
{
	Oid type = job->map->calendar->type;
	const char *reason = "The source has no row for it, and may have been trimmed.";

	if (outcome->lost_key == NULL)
		return;
	if (job->mode == MODE_MERGE)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the run would drop the stored version of key %s that begins at %s",
				   outcome->lost_key, instant_text(type, outcome->lost_at)),
			errdetail(
				"The key's last period in the source ends before that, so the source may hold only a part of its history."),
			errhint(
				"See what would change with scd2.diff. If the source is the whole truth, pass prune => true; to go ahead as it is, force => true."));
	if (job->mode != MODE_FULL_REFRESH)
	{
		SourceExtent extent = job_extent(job);

		if (!extent.has_rows)
			reason = "The source has no row at all in the range.";
		else if (outcome->lost_at < extent.starts)
			reason = psprintf("A source has no row before %s, and may have been trimmed.",
							  instant_text(type, extent.starts));
		else
			return;
	}
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("%s would drop the stored event of key %s at %s",
			   job->mode == MODE_FULL_REFRESH ? "full_refresh" : "prune", outcome->lost_key,
			   instant_text(type, outcome->lost_at)),
		errdetail("%s", reason),
		errhint(
			"See what would change with scd2.diff(..., prune => true). To go ahead, pass force => true."));
}

/* RunMethods.check_losses where a run reads all time. With prune, the source is taken as it is. */
void
check_whole_source(const Job *job, const Outcome *outcome)
{
	if (job->mode != MODE_PRUNE)
		check_lost_events(job, outcome);
	if ((outcome->deleted_keys > 0 || outcome->lost_key != NULL) && outcome->seen.rows_read == 0 &&
		!job_extent(job).has_rows)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source is empty, which would delete every key of target \"%s\"",
					   get_rel_name(job->map->target)),
				errhint("Check that it has been loaded. To go ahead, pass force => true."));
}
