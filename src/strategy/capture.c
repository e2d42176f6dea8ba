/*
 * capture.c
 *	  The strategy for a live table whose triggers queue its changes.
 *
 * src/sql/capture/ makes a log of the queue, for both editions. A run begins on the table, which
 * locks it, and planning puts that log in its place.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "executor/executor.h"
#include "strategy/strategy.h"

static const Strategy drained_strategy;

static void
prepare(Oid target)
{
	(void) routine_call("mend_capture", typed_relation(target));
}

static const char *
sql_flag(bool flag)
{
	return flag ? "true" : "false";
}

/* A value of the type scd2_engine.drain. A query has the run's snapshot, and a routine would not.
 */
static Typed
plan_drain(const Job *job, const Request *request)
{
	Typed drain = {0};
	bool compares = request->full_refresh || job->target_was_emptied;

	(void) query_value(psprintf("SELECT scd2_engine.drain_in_place('%u', %s, %s, %s)",
								job->map->target, sql_flag(compares),
								sql_flag(job->purpose == PURPOSE_DIFFERENCES),
								sql_flag(request->force)),
					   &drain.value);
	return drain;
}

/* The map for reading the log. Only the table's own columns are followed in the target. */
static ColumnMap *
map_log(Typed drain, Oid target, const State *state)
{
	Definition *def = definition_read(field_json(drain, "options"), &drained_strategy.traits);
	Source *source = source_open(def);

	source->stored_names = field_texts(drain, "columns");
	source->context = field_texts(drain, "context");
	return column_map_for_run(def, source, target, state->columns);
}

static void
plan(Job *job, const Request *request, State *state, const Job *audited)
{
	const Definition *def = job->map->def;
	Typed drain;
	bool is_null;
	Instant earliest;

	plan_all_time(job, request);
	refuse_as_of(def, request, "Its events have the times at which they were captured.");
	if (request->prune)
		refuse_replay(def, "prune");
	if (request->key_filter != NULL)
		refuse_argument("key_filter does not apply to strategy \"capture\"",
						"A run merges all that waits in the queue.");

	drain = plan_drain(job, request);
	state->capture = field_json(drain, "before");
	job->queue = field_text(drain, "queue");
	job->captured = field_json(drain, "after");

	/* A full refresh only compares, and no guard applies to what really happened. */
	job->mode = MODE_MERGE;
	job->force = true;
	job->ranges = ranges_empty();
	if (field_json(drain, "options") == NULL)
		return;
	job->map = map_log(drain, job->map->target, state);
	earliest = DatumGetTimestamp(
		GetAttributeByName(DatumGetHeapTupleHeader(drain.value), "earliest", &is_null));
	job->ranges = ranges_of(bucket_of(job->map->calendar, earliest).start, INSTANT_MAX);
}

static bool
never(const Job *job)
{
	return false;
}

static void
check_nothing(const Job *job, const Outcome *outcome)
{
}

/* The run's snapshot shows just the entries that it has merged. */
static void
advance(State *state, const Job *job, const Outcome *outcome)
{
	if (job->ranges->count > 0)
		query_command(psprintf("DELETE FROM ONLY %s", job->queue));
	if (outcome->seen.newest != INSTANT_MIN)
		state->merged_until = Max(state->merged_until, outcome->seen.newest + 1);
	state->capture = job->captured;
	state->as_of = job->clock;
}

static char *
describe(const Job *job)
{
	return pstrdup(job->ranges->count > 0 ? "captured changes" : "no new rows");
}

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	EventArray events;

	return replay_key(pass, group, NULL, &events, chain);
}

static const RunMethods queue_runs = {
	.prepare = prepare,
	.plan = plan,
	.replaces_past = never,
	.check_losses = check_nothing,
	.may_refuse_losses = never,
	.advance = advance,
	.describe = describe,
	.no_replay_hint = "A run merges all that waits in the queue. Call scd2.merge with no range."};

const Strategy capture_strategy = {
	.traits = {.name = "capture", .lists_all_keys = true, .allows_no_updated_at = true},
	.runs = &queue_runs,
	.read_source = read_source_plainly,
	.build_chain = build_chain};

/* The same once the log is the source, in which a key's absence says nothing. */
static const Strategy drained_strategy = {.traits = {.name = "capture"},
										  .runs = &queue_runs,
										  .read_source = read_source_plainly,
										  .build_chain = build_chain};
