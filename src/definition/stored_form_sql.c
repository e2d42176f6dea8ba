/*
 * stored_form_sql.c
 *	  The stored form as SQL over a row of the target.
 *
 * The engine's queries, the views, the dbt macros and the functions that read a history all take
 * their conditions from here. An "alias" qualifies the columns, and may be NULL. The text needs the
 * ISO DateStyle while it is made, and then means the same under any settings.
 */
#include "postgres.h"

#include "base/query.h"
#include "base/ranges.h"
#include "definition/stored_form.h"
#include "definition/tracked.h"
#include "definition/types.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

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
	return psprintf(
		"(%s OPERATOR(pg_catalog.>=) %s OR %s IS NULL)", valid_to,
		instant_sql(form->time_type, Min(instant_add(since, -form->offset), form->open_from)),
		valid_to);
}

/* The condition for open rows. */
char *
stored_form_open_sql(const StoredForm *form, const char *alias)
{
	return stored_form_since_sql(form, INSTANT_MAX, alias);
}

/* A value of valid_to, or an instant, moved by some microseconds. A date stays a date. */
char *
stored_form_shift_sql(const StoredForm *form, const char *value, int64 shift)
{
	if (shift == 0)
		return pstrdup(value);
	return psprintf("(%s OPERATOR(pg_catalog.+) '%lld microseconds'::pg_catalog.interval)::%s",
					value, (long long) shift, type_sql(form->time_type, -1));
}

/* A version's exclusive end, which is NULL if it is open. */
char *
stored_form_end_sql(const StoredForm *form, const char *alias)
{
	const char *valid_to = stored_form_column_sql(form, META_VALID_TO, alias);

	return psprintf("(CASE WHEN %s OPERATOR(pg_catalog.<) %s THEN %s END)", valid_to,
					instant_sql(form->time_type, form->open_from),
					stored_form_shift_sql(form, valid_to, form->offset));
}

/* The condition for versions that are open, or end after an instant, which is given as SQL. */
char *
stored_form_ends_after_sql(const StoredForm *form, const char *instant, const char *alias)
{
	if (form->offset != 0)
		instant = stored_form_shift_sql(
			form, psprintf("(%s)::%s", instant, type_sql(form->time_type, -1)), -form->offset);
	return psprintf("(%s OPERATOR(pg_catalog.>) (%s) OR %s)",
					stored_form_column_sql(form, META_VALID_TO, alias), instant,
					stored_form_open_sql(form, alias));
}

/* A literal for is_current or is_deleted. */
char *
stored_form_flag_literal(const StoredForm *form, MetaColumn meta, bool flag)
{
	if (form->meta[meta].type == BOOLOID)
		return flag ? "true" : "false";
	if (is_integer_type(form->meta[meta].type))
		return psprintf("(" INT64_FORMAT ")", form->meta[meta].numbers[flag]);
	return quote_literal_cstr(stored_form_flag_word(form, flag));
}

/* The condition that a flag holds just what a run writes for true or false. It is never NULL. */
char *
stored_form_flag_is_sql(const StoredForm *form, MetaColumn meta, bool flag, const char *alias)
{
	return psprintf("((%s OPERATOR(pg_catalog.=) %s) IS TRUE)",
					stored_form_column_sql(form, meta, alias),
					stored_form_flag_literal(form, meta, flag));
}

/* The condition for marker rows. It is never NULL. */
char *
stored_form_marker_sql(const StoredForm *form, const char *alias)
{
	Oid type = form->meta[META_IS_DELETED].type;

	if (form->meta[META_IS_DELETED].attnum == InvalidAttrNumber)
		return "false";
	if (is_integer_type(type) || (type != BOOLOID && form->def->flag_words[0] != NULL))
		return stored_form_flag_is_sql(form, META_IS_DELETED, true, alias);
	return psprintf("(%s%s IS TRUE)", stored_form_column_sql(form, META_IS_DELETED, alias),
					type == BOOLOID ? "" : "::boolean");
}

/*
 * The instant of a stored version's event, for a definition with first_valid_from, or NULL if the
 * target does not hold it. It is read under the definition's settings, and takes no alias.
 */
char *
stored_form_own_instant_sql(const StoredForm *form, Oid target)
{
	const Definition *def = form->def;
	const char *type = type_sql(form->time_type, form->meta[META_VALID_FROM].typmod);
	bool has_columns = def->option[OPTION_UPDATED_AT] != NULL;
	ListCell *cell;

	foreach(cell, option_mentions(def, OPTION_UPDATED_AT))
	{
		AttrNumber attnum = get_attnum(target, lfirst(cell));

		has_columns &= attnum > 0 && !get_attgenerated(target, attnum);
	}
	if (has_columns)
		return psprintf("(%s\n)::%s", def->option[OPTION_UPDATED_AT], type);
	if (def->meta[META_UPDATED_AT] != NULL)
		return psprintf("%s::%s", stored_form_column_sql(form, META_UPDATED_AT, NULL), type);
	return NULL;
}

/* An expression over the target in a spelling that needs no search_path. */
static char *
qualified_sql(const char *sql, Oid target, const char *alias)
{
	Query *query = query_analyze(psprintf("SELECT %s FROM %s source", sql, relation_sql(target)));
	int nest = NewGUCNestLevel();
	char *text;

	setting_override("search_path", "pg_catalog, pg_temp");
	text = deparse_expression((Node *) linitial_node(TargetEntry, query->targetList)->expr,
							  deparse_context_for(alias ? alias : "source", target), alias != NULL,
							  false);
	AtEOXact_GUC(true, nest);
	return text;
}

/*
 * The instant of a row's event, which is later than valid_from where first_valid_from moved that.
 */
char *
stored_form_event_sql(const StoredForm *form, Oid target, const char *alias)
{
	char *valid_from = stored_form_column_sql(form, META_VALID_FROM, alias);
	char *own = form->def->option[OPTION_FIRST_VALID_FROM]
					? stored_form_own_instant_sql(form, target)
					: NULL;

	if (own == NULL)
		return valid_from;
	own = qualified_sql(own, target, alias);
	return psprintf(
		"(CASE WHEN NOT %s AND %s OPERATOR(pg_catalog.>) %s AND %s THEN %s ELSE %s END)",
		stored_form_marker_sql(form, alias), own, valid_from,
		stored_form_ends_after_sql(form, own, alias), own, valid_from);
}
