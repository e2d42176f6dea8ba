/*
 * strategy.c
 *	  The list of strategies, and reading a definition with its own.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "strategy/strategy.h"

static const Strategy *const strategies[] = {&log_strategy,		  &dumps_strategy,
											 &timestamp_strategy, &check_strategy,
											 &periods_strategy,	  &capture_strategy};

static const StrategyTraits *
find_strategy(const char *name)
{
	const char *names[lengthof(strategies) + 1] = {NULL};

	for (size_t i = 0; i < lengthof(strategies); i++)
		names[i] = strategies[i]->traits.name;
	return &strategies[choice_parse("strategy", name ? name : "", names)]->traits;
}

/* Reads options that are complete, as scd2.define of this release or an earlier one stored them. */
Definition *
definition_from_json(Jsonb *options)
{
	return definition_read(options, find_strategy(json_get_text(options, "strategy")));
}

/* Gives a job the facts that its strategy needs in a run on only a part of the source. */
void
job_gather_facts(Job *job)
{
	const Strategy *strategy = strategy_of(job->map->def);

	if (strategy->gather_facts != NULL)
		strategy->gather_facts(job);
}
