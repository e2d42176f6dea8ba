/*
 * stored_form_sql.c
 *	  The stored form as SQL over a row of the target.
 *
 * The engine's queries, the views, the dbt macros and the functions that read a history all take
 * their conditions from here. An "alias" qualifies the columns, and may be NULL. The text needs the
 * ISO DateStyle while it is made, and then means the same under any settings.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "definition/stored_form.h"
#include "utils/builtins.h"
#include "utils/guc.h"

/* A bookkeeping column. */
char *
stored_form_column_sql(const StoredForm *form, MetaColumn meta, const char *alias)
{
	Assert(form->def->meta[meta] != NULL);
	return quote_qualified_identifier(alias, form->def->meta[meta]);
}

/* The condition for versions that are open or end at "since" or later. It prunes partitions. */
char *
stored_form_since_sql(const StoredForm *form, Instant since, const char *alias)
{
	const char *valid_to = stored_form_column_sql(form, META_VALID_TO, alias);

	if (since == INSTANT_MIN)
		return "true";
	return psprintf("(%s OPERATOR(pg_catalog.>=) %s OR %s IS NULL)", valid_to,
					instant_sql(form->time_type, Min(since, form->open_from)), valid_to);
}

/* The condition for open rows. */
char *
stored_form_open_sql(const StoredForm *form, const char *alias)
{
	return stored_form_since_sql(form, INSTANT_MAX, alias);
}

/* A version's exclusive end, which is NULL if it is open. */
char *
stored_form_end_sql(const StoredForm *form, const char *alias)
{
	const char *valid_to = stored_form_column_sql(form, META_VALID_TO, alias);

	return psprintf("(CASE WHEN %s OPERATOR(pg_catalog.<) %s THEN %s END)", valid_to,
					instant_sql(form->time_type, form->open_from), valid_to);
}

/* The condition for versions that are open, or end after an instant, which is given as SQL. */
char *
stored_form_ends_after_sql(const StoredForm *form, const char *instant, const char *alias)
{
	return psprintf("(%s OPERATOR(pg_catalog.>) (%s) OR %s)",
					stored_form_column_sql(form, META_VALID_TO, alias), instant,
					stored_form_open_sql(form, alias));
}

/* The condition for marker rows. It is never NULL. */
char *
stored_form_marker_sql(const StoredForm *form, const char *alias)
{
	if (form->meta[META_IS_DELETED].attnum == InvalidAttrNumber)
		return "false";
	return psprintf("(%s::boolean IS TRUE)", stored_form_column_sql(form, META_IS_DELETED, alias));
}
