/*
 * log.c
 *	  The strategy for a source that gets a row for each change: its winners are its events.
 */
#include "postgres.h"

#include "strategy/strategy.h"
#include "utils/guc.h"

static bool
build_chain(Pass *pass, KeyGroup *group, Chain *chain)
{
	EventArray events;

	if (!replay_key(pass, group, NULL, &events, chain))
		return false;
	if (!chain->needs_more)
		count_deletion(pass, chain);
	return true;
}

const Strategy log_strategy = {.traits = {.name = "log", .has_ranges = true},
							   .read_source = read_source_plainly,
							   .build_chain = build_chain};
