/*
 * restate.c
 *	  Applies overwrite_cols and first_valid_from to rows that were stored without them.
 *
 * A run does that only for the keys that it changes, and for current state that may be never.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "base/routine.h"
#include "commands/define.h"
#include "commands/run.h"
#include "engine/inspect.h"
#include "utils/lsyscache.h"

typedef struct Restating
{
	ChainRules rules;
	Writer *writer; /* NULL to only count */
	int64 keys;
} Restating;

static void
restate_key(void *arg, RowArray stored)
{
	Restating *restating = arg;
	const ColumnMap *map = restating->rules.map;
	ProblemSummary problems = {map, CurrentMemoryContext};
	Chain chain;

	/* Broken chains are for scd2.repair. */
	inspect_chain(map, stored, summarize_problem, &problems);
	if (problems.count > 0 ||
		!chain_compute(&restating->rules, (EventArray){0},
					   (StoredRows){first_start_restore(map, stored), true}, &chain))
		return;
	restating->keys++;
	if (restating->writer != NULL)
		writer_put_chain(restating->writer, &chain);
}

/*
 * With force, rewrites the rows that the options would have stored otherwise. Else it warns of
 * them.
 */
void
restate_rows(const CatalogEntry *entry, const Source *source, bool force)
{
	const RangeSet *none = ranges_empty();
	const ColumnMap *map;
	Restating restating = {0};

	map = column_map_for_run(entry->def, source, entry->target, entry->state.columns);
	restating.rules = (ChainRules){.map = map,
								   .merged = none,
								   .pruned = none,
								   .dumped = none,
								   .revoked = none,
								   .read = none,
								   .merged_until = INSTANT_MIN,
								   .expired_before = expiry_edge(map, entry->state.expired_before)};

	/* Rows on other servers wait for a run. */
	if (force && !relation_is_remote(entry->target))
		restating.writer = writer_begin(map, NULL, false);
	inspect_keys(map, restate_key, &restating);

	if (restating.writer != NULL)
	{
		writer_finish(restating.writer);
		if (restating.keys > 0 && OidIsValid(entry->journal))
			(void) routine_call("forbid_undo", typed_relation(entry->journal));
	}
	else if (restating.keys > 0)
		ereport(
			WARNING,
			errmsg_plural(
				"the stored versions of %lld key in target \"%s\" do not follow overwrite_cols or first_valid_from",
				"the stored versions of %lld keys in target \"%s\" do not follow overwrite_cols or first_valid_from",
				restating.keys, (long long) restating.keys, get_rel_name(entry->target)),
			errdetail("They stay as they are until a run changes their key."),
			force ? 0 : errhint("To rewrite them now, define it again with force => true."));
}
