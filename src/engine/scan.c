/*
 * scan.c
 *	  Reading the source and the target through the planner, into a grouper.
 *
 * Ranges become plain comparisons, so that indexes, partition pruning and foreign servers do their
 * part, and the executor checks privileges and row security.
 */
#include "postgres.h"

#include "definition/names.h"
#include "definition/target.h"
#include "engine/scan.h"
#include "engine/stored.h"
#include "engine/strategies.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "util/progress.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* More than any offset of a time zone, plus a day for the cast to date. */
#define CAST_SLACK (3 * USECS_PER_DAY)

typedef struct Selection
{
	const char *sql;
	PlannedStmt *plan;
} Selection;

typedef struct SourceReader
{
	const Layout *layout;
	Grouper *grouper;
	Outcome *outcome;
	int time_column; /* these are -1 where there is none */
	int deleted_column;
	Instant clock;
	Instant newest;
	Instant newest_past;
	DumpArray *dumps; /* or NULL */
	Instant noted;	  /* in those, last */
	Oid loaded_type;
	Instant loaded_clock;
	Instant newest_loaded;
	Instant newest_unloaded; /* event whose loaded_at is NULL */
} SourceReader;

typedef struct TargetReader
{
	const Layout *layout;
	Grouper *grouper;
	Instant end;
	bool saw_later;
	int64 count;
} TargetReader;

static void
append_bounds(StringInfo sql, const char *value, Oid type, Instant start, Instant end)
{
	if (start != INSTANT_MIN)
		appendStringInfo(sql, " AND %s OPERATOR(pg_catalog.>=) %s", value,
						 instant_sql(type, start));
	if (end != INSTANT_MAX)
		appendStringInfo(sql, " AND %s OPERATOR(pg_catalog.<) %s", value, instant_sql(type, end));
}

/* The condition for source rows in some ranges. */
char *
time_condition(const Layout *layout, const RangeSet *ranges)
{
	const Expression *updated_at = layout->source->updated_at;
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "(false");
	for (const TimeRange *range = ranges->ranges; range < ranges->ranges + ranges->count; range++)
	{
		appendStringInfoString(sql, " OR true");
		if (updated_at == NULL)
			continue;
		append_bounds(sql, layout->time_sql, layout->calendar->type, range->start, range->end);
		/* No index serves the cast, so bound the original value too. */
		if (layout->time_is_cast)
			append_bounds(sql, updated_at->sql, updated_at->type,
						  instant_add(range->start, -CAST_SLACK),
						  instant_add(range->end, CAST_SLACK));
	}
	appendStringInfoChar(sql, ')');
	return sql->data;
}

/* The condition for the source rows that a job reads in some ranges. */
char *
source_condition(const Job *job, const RangeSet *ranges)
{
	const Expression *updated_at = job->layout->source->updated_at;
	char *sql = time_condition(job->layout, ranges);

	if (job->sees_nulls && updated_at != NULL)
		sql = psprintf("(%s OR %s IS NULL)", sql, updated_at->sql);
	return job->key_filter ? psprintf("%s AND %s", sql, job->key_filter) : sql;
}

/* Plans to select the layout's columns, in their types, and then some more. */
static Selection
plan_selection(const Layout *layout, bool stored, List *more, const char *from, const char *where)
{
	ParseState *parse = make_parsestate(NULL);
	List *items = NIL;
	Query *query;
	char *sql;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		char *item = stored ? layout->columns[i].stored_sql : layout->columns[i].source_sql;

		items = lappend(items, item ? item : "NULL");
	}
	sql = psprintf("SELECT %s FROM %s WHERE %s", list_text(list_concat(items, more)), from, where);
	query = query_analyze(sql);

	/* A cast in SQL would cut a long string short, where an assignment refuses it. */
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const Column *column = &layout->columns[i];
		TargetEntry *entry = list_nth_node(TargetEntry, query->targetList, i);
		Node *value = (Node *) entry->expr;

		if ((stored ? column->stored_sql : column->source_sql) == NULL)
			value = (Node *) makeNullConst(column->type.type, -1, column->type.collation);
		else if (!stored || column->attnum == InvalidAttrNumber)
			value = coerce_to_target_type(parse, value, exprType(value), column->type.type,
										  column->type.typmod, COERCION_ASSIGNMENT,
										  COERCE_IMPLICIT_CAST, -1);
		if (value == NULL)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" is of type %s, which cannot be stored as %s",
						   column->name, format_type_be(exprType((Node *) entry->expr)),
						   format_type_be(column->type.type)),
					errhint("Cast it in a view or a source_query."));
		if (value != (Node *) entry->expr)
			assign_expr_collations(parse, value);
		entry->expr = (Expr *) value;
	}
	return (Selection){sql, query_plan(query, sql)};
}

static pg_noinline void
refuse_time(const Layout *layout, TupleTableSlot *slot, bool is_null, Instant at)
{
	const char *option = layout->def->option[OPTION_UPDATED_AT];
	char *key = key_text(layout, slot->tts_values, slot->tts_isnull);

	if (is_null || TIMESTAMP_NOT_FINITE(at))
		ereport(
			ERROR,
			errcode(is_null ? ERRCODE_NULL_VALUE_NOT_ALLOWED : ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("updated_at (%s) is %s in a source row of key %s", option,
				   is_null ? "null" : instant_text(layout->calendar->type, at), key),
			errhint("Correct the row, or leave it out with a view or a source_query."));
	refuse_beyond_current(layout, key, at);
}

static void
read_source_row(void *arg, TupleTableSlot *slot)
{
	SourceReader *reader = arg;
	const Layout *layout = reader->layout;
	const Datum *values = slot->tts_values;
	const bool *nulls = slot->tts_isnull;
	int loaded_column = layout->loaded_column;
	Instant at = 0;

	if (reader->time_column >= 0)
	{
		if (unlikely(nulls[reader->time_column]))
			refuse_time(layout, slot, true, 0);
		at = instant_from_datum(layout->calendar->type, values[reader->time_column]);
		if (unlikely(at == INSTANT_MIN || at >= layout->open_from))
			refuse_time(layout, slot, false, at);
		if (reader->dumps != NULL && at != reader->noted)
			dumps_note(reader->dumps, layout->calendar, reader->noted = at);
		reader->newest = Max(reader->newest, at);
		if (at <= reader->clock)
			reader->newest_past = Max(reader->newest_past, at);
	}
	if (loaded_column >= 0 && !nulls[loaded_column])
	{
		Instant loaded = instant_from_datum(reader->loaded_type, values[loaded_column]);

		if (loaded <= reader->loaded_clock)
			reader->newest_loaded = Max(reader->newest_loaded, loaded);
	}
	else if (at <= reader->clock)
		reader->newest_unloaded = Max(reader->newest_unloaded, at);

	grouper_add_source(reader->grouper, values, nulls, at,
					   reader->deleted_column >= 0 && DatumGetBool(values[reader->deleted_column]));
	progress_count(++reader->outcome->rows_read);
}

/* The position of the event's time in the select list, which need not repeat a column. */
static int
place_time(const Layout *layout, List **more)
{
	const Expression *updated_at = layout->source->updated_at;

	if (updated_at == NULL)
		return -1;
	for (int i = 0; i < layout->ncolumns && updated_at->column && !layout->time_is_cast; i++)
	{
		const Column *column = &layout->columns[i];

		if (strcmp(column->name, updated_at->column) == 0 &&
			column->type.type == updated_at->type && column->type.typmod == updated_at->typmod)
			return i;
	}
	*more = lappend(*more, layout->time_sql);
	return layout->ncolumns;
}

/* The columns whose type in the target may refuse a source value, as text, or NULL. */
static char *
narrower_columns(const Layout *layout)
{
	const Source *source = layout->source;
	List *names = NIL;

	for (const Column *column = layout->columns; column < layout->columns + layout->ncolumns;
		 column++)
	{
		int position =
			column->kind == COLUMN_SOURCE ? name_position(source->names, column->name) : -1;
		ColumnType type = column->type;

		if (position >= 0 &&
			(!type_holds(type, source->types[position]) ||
			 (type.type != source->types[position].type && getBaseType(type.type) != type.type)))
			names = lappend(names, psprintf("%s (%s)", quote_identifier(column->name),
											format_type_with_typemod(type.type, type.typmod)));
	}
	return names ? list_text(names) : NULL;
}

/* The error of a failed conversion does not say for which column it was. */
static void
suspect_columns(void *columns)
{
	int code = geterrcode();

	if (columns != NULL && (code == ERRCODE_STRING_DATA_RIGHT_TRUNCATION ||
							code == ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE ||
							code == ERRCODE_CHECK_VIOLATION || code == ERRCODE_NOT_NULL_VIOLATION))
		errhint(
			"Correct the source row, or widen the column. The target holds less than the source in: %s.",
			(char *) columns);
}

/* Adds the rows to the grouper, and notes the newest times among them in the outcome. */
void
scan_source(const SourceScan *scan, Grouper *grouper)
{
	const Layout *layout = scan->job->layout;
	const Source *source = layout->source;
	pg_tz *zone = layout->def->zone;
	Outcome *outcome = scan->outcome;
	SourceReader reader = {layout, grouper, outcome, .deleted_column = -1,
						   .loaded_type = TIMESTAMPTZOID};
	ErrorContextCallback callback = {error_context_stack, suspect_columns,
									 narrower_columns(layout)};
	char *where = source_condition(scan->job, scan->ranges);
	List *more = NIL;

	reader.time_column = place_time(layout, &more);
	if (source->deleted_when != NULL)
	{
		reader.deleted_column = layout->ncolumns + list_length(more);
		more = lappend(more, psprintf("%s IS TRUE", source->deleted_when->sql));
	}
	if (layout->loaded_column >= 0)
		reader.loaded_type = getBaseType(layout->columns[layout->loaded_column].type.type);
	reader.clock = calendar_from_utc(layout->calendar, scan->job->clock);
	reader.loaded_clock =
		instant_convert(scan->job->clock, TIMESTAMPTZOID, reader.loaded_type, zone);
	if (scan->keys != NULL)
		where = psprintf("%s AND %s", where, scan->keys);

	for (int i = 0; i < source->nparts; i++)
	{
		Selection rows = plan_selection(layout, false, more, source->parts[i].from, where);

		reader.dumps = scan->dumps ? &scan->dumps[i] : NULL;
		reader.noted = reader.newest = reader.newest_past = INSTANT_MIN;
		reader.newest_loaded = reader.newest_unloaded = INSTANT_MIN;
		grouper_expect(grouper, rows.plan->planTree->plan_rows, reads_current_state(layout->def));
		error_context_stack = &callback;
		query_execute(rows.plan, rows.sql, read_source_row, &reader);
		error_context_stack = callback.previous;

		outcome->newest = Max(outcome->newest, reader.newest);
		outcome->newest_past = Max(outcome->newest_past, reader.newest_past);
		outcome->loaded[i] =
			Max(instant_convert(reader.newest_loaded, reader.loaded_type, TIMESTAMPTZOID, zone),
				calendar_to_utc(layout->calendar, reader.newest_unloaded));
	}
}

/* Refuses a row at an infinite end of a range, and one with no time if the job sees those. */
void
scan_for_improper_times(const Job *job, TimeRange range)
{
	Outcome ignored = outcome_empty(job);
	Grouper *grouper = grouper_create(job->layout, job->layout->calendar);
	RangeSet *ends = ranges_of(range.start, MIN_TIMESTAMP + CAST_SLACK);

	ranges_add(ends, END_TIMESTAMP - CAST_SLACK, range.end);
	scan_source(&(SourceScan){job, ends, NULL, &ignored}, grouper);
	grouper_destroy(grouper);
}

static void
read_target_row(void *arg, TupleTableSlot *slot)
{
	TargetReader *reader = arg;
	const Datum *more = slot->tts_values + reader->layout->ncolumns;
	PackedRow header =
		stored_header(reader->layout, more, slot->tts_isnull + reader->layout->ncolumns);

	progress_count(++reader->count);
	if (header.at >= reader->end && reader->end != INSTANT_MAX)
	{
		reader->saw_later = true;
		return;
	}
	header.table = DatumGetObjectId(more[2]);
	header.tid = *(ItemPointer) DatumGetPointer(more[3]);
	if (DatumGetBool(more[4]))
		header.kind = ITEM_MARKER;
	grouper_add(reader->grouper, slot->tts_values, slot->tts_isnull, &header);
}

/* Whether a plan reads the whole of one table, and computes none of the layout's columns. */
static bool
is_plain_scan(const Layout *layout, const PlannedStmt *statement)
{
	const Plan *plan = statement->planTree;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (layout->columns[i].stored_sql != NULL && layout->columns[i].attnum == InvalidAttrNumber)
			return false;
	}
	return list_length(statement->rtable) == 1 &&
		   IsA(IsA(plan, Gather) ? plan->lefttree : plan, SeqScan);
}

/* Adds the stored rows that overlap or abut a window. Returns whether any begin after it. */
bool
scan_target(const Layout *layout, TimeRange window, const char *key_filter, Grouper *grouper)
{
	TargetReader reader = {layout, grouper, window.end};
	List *more = list_make5((char *) role_sql(layout, ROLE_VALID_FROM),
							(char *) role_sql(layout, ROLE_VALID_TO), "tableoid", "ctid",
							marker_sql(layout));

	Selection rows =
		plan_selection(layout, true, more, psprintf("%s source", relation_sql(layout->target)),
					   psprintf("%s AND %s", stored_since_sql(layout, window.start, "source"),
								key_filter ? key_filter : "true"));

	grouper_expect(grouper, rows.plan->planTree->plan_rows, false);
	if (key_filter == NULL && is_plain_scan(layout, rows.plan))
		return stored_scan(layout, window, grouper);
	query_execute(rows.plan, rows.sql, read_target_row, &reader);
	return reader.saw_later;
}
