/*
 * arguments.c
 *	  The steps in reading a run's arguments that several kinds of run share.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "strategy/strategy.h"

/* Raises the error for an argument that cannot be used. */
void
refuse_argument(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
			errhint("%s", hint));
}

/* For what needs a source that keeps the past. */
void
refuse_replay(const Definition *def, const char *what)
{
	const char *hint = strategy_of(def)->runs->no_replay_hint;

	if (hint != NULL)
		refuse_argument(
			psprintf("%s does not apply to strategy \"%s\"", what, def->option[OPTION_STRATEGY]),
			hint);
}

/* For a run that has no time of its own. */
void
refuse_as_of(const Definition *def, const Request *request, const char *hint)
{
	if (request->as_of != NULL)
		refuse_argument(
			psprintf("as_of does not apply to strategy \"%s\"", def->option[OPTION_STRATEGY]),
			hint);
}

/* For a run that takes no range. */
void
plan_all_time(Job *job, const Request *request)
{
	if (request->range_start != NULL || request->range_end != NULL)
		refuse_replay(job->map->def, "a range");
	job->ranges = ranges_of(INSTANT_MIN, INSTANT_MAX);
	job->merged_until = INSTANT_MIN;
}

/* Reads the bounds of a range, either of which may be NULL, and widens it to bucket edges. */
TimeRange
plan_bounds(Calendar *calendar, const char *range_start, const char *range_end)
{
	Oid type = calendar->type;
	Instant start =
		range_start ? calendar_parse_bound(calendar, range_start, "range_start") : INSTANT_MIN;
	Instant end = range_end ? calendar_parse_bound(calendar, range_end, "range_end") : INSTANT_MAX;

	if (start >= end)
		refuse_argument(psprintf("range_start (%s) is not before range_end (%s)",
								 instant_text(type, start), instant_text(type, end)),
						"A range leaves out its end: for one day, give that day and the next.");
	return calendar_widen(calendar, start, end);
}

/* RunMethods.describe for a run that has no time of its own. */
char *
describe_ranges(const Job *job)
{
	TimeRange range = ranges_hull(job->ranges);
	Oid type = job->map->calendar->type;

	if (job->ranges->count == 0)
		return pstrdup("no new rows");

	/* Without a grain, a range of dates ends just after its last row's midnight. */
	if (type == DATEOID)
		range.end = stored_form_round(&job->map->form, META_VALID_FROM,
									  instant_add(range.end, USECS_PER_DAY - 1));
	return psprintf("[%s, %s)", instant_text(type, range.start), instant_text(type, range.end));
}
