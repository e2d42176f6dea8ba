/*
 * query_tree.c
 *	  scd2_engine.query_tree: the parse tree of a source_query, as text.
 *
 * The portable edition reads the rule of a temporary view; query_objects.c says why this cannot.
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "definition/fragment.h"
#include "definition/rights.h"
#include "miscadmin.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(scd2_query_tree);

/* Parsing can run a domain's check, which is the owner's code, so it is done as the owner. */
Datum
scd2_query_tree(PG_FUNCTION_ARGS)
{
	Oid owner = PG_GETARG_OID(2);
	Definition settings = {0};
	const char *select;
	char *tree;
	Caller caller;

	if (!member_can_set_role(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be able to SET ROLE \"%s\"", GetUserNameFromId(owner, false)));

	save_settings(&settings);
	settings.option[OPTION_SEARCH_PATH] = text_argument(fcinfo, 1);
	settings.option[OPTION_TIME_ZONE] = "UTC";
	caller = become_owner(&settings, owner);
	select = fragment_select("source_query", text_argument(fcinfo, 0));

	/* A view's rule is a list of one query too. */
	tree = nodeToString(list_make1(fragment_analyze_select("source_query", select)));
	restore_caller(caller);
	PG_RETURN_TEXT_P(cstring_to_text(tree));
}
