/*
 * strategy.c
 *	  The list of strategies, and completing a definition by its own.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "strategy/strategy.h"
#include "utils/builtins.h"

static const Strategy *const strategies[] = {&log_strategy, &dumps_strategy, &timestamp_strategy,
											 &check_strategy, &periods_strategy};

static const StrategyTraits *
find_strategy(const char *name)
{
	const char *names[lengthof(strategies) + 1] = {NULL};

	for (size_t i = 0; i < lengthof(strategies); i++)
		names[i] = strategies[i]->traits.name;
	return &strategies[name ? choice_parse("strategy", name, names) : 0]->traits;
}

static void
refuse_option(const Definition *def, Option option)
{
	List *names = NIL;
	char *last;

	for (size_t i = 0; i < lengthof(strategies); i++)
	{
		if (!strategies[i]->traits.refuses[option])
			names = lappend(names, quote_literal_cstr(strategies[i]->traits.name));
	}
	last = llast(names);
	names = list_delete_last(names);
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("%s does not apply to strategy \"%s\"", option_names[option], def->strategy->name),
		errhint("Leave it out, or use strategy %s%s%s.", list_text(names), names ? " or " : "",
				last));
}

/*
 * Finds a definition's strategy, completes it, and refuses options that the strategy has no use
 * for.
 */
void
definition_resolve(Definition *def)
{
	const StrategyTraits *strategy = find_strategy(def->option[OPTION_STRATEGY]);

	definition_complete(def, strategy);
	for (Option option = 0; option < NOPTIONS; option++)
	{
		const char *usual = strategy->defaults[option];

		if (strategy->refuses[option] && def->option[option] != NULL &&
			(usual == NULL || strcmp(def->option[option], usual) != 0))
			refuse_option(def, option);
	}
}

/* Reads what definition_to_json() wrote, in this release or an earlier one. */
Definition *
definition_from_json(Jsonb *options)
{
	Definition *def = palloc0(sizeof(Definition));

	for (Option option = 0; option < NOPTIONS; option++)
		def->option[option] = json_get_text(options, option_names[option]);
	def->is_stored = true;
	definition_resolve(def);
	return def;
}

/* Gives a job the facts that its strategy needs in a run on only a part of the source. */
void
job_gather_facts(Job *job)
{
	const Strategy *strategy = strategy_of(job->map->def);

	if (strategy->gather_facts != NULL)
		strategy->gather_facts(job);
}
