/*
 * top_rank.c
 *	  Tells whether a load takes up where the last one ended, though both have rows of one bucket.
 *
 * Rows of one instant go by sequence_by and order_by, and one that has folded leaves no rank in the
 * target. So the highest rank at the newest instant is kept, with its values as text and without
 * NULLs:
 *
 *	{"at": instant, "1": "first value", "2": "second value"}
 *
 * After scd2.erase, and if the target hides values from some of its readers, it is
 * {"at": instant, "unknown": 1}.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "base/routine.h"
#include "read/source_filter.h"
#include "slices/slices.h"
#include "utils/builtins.h"

typedef struct RankReader
{
	Instant at;
	Jsonb *rank;
	bool is_kept; /* it is not a source row's */
} RankReader;

static List *
rank_columns(const Source *source)
{
	return list_copy_tail(place_columns(source), list_length(source->key));
}

static void
read_rank(void *arg, TupleTableSlot *slot)
{
	RankReader *reader = arg;
	StringInfo json = json_begin();

	json_put_int(json, "at", reader->at);
	for (int i = 1; i < slot->tts_nvalid; i++)
	{
		if (!slot->tts_isnull[i])
			json_put_text(json, psprintf("%d", i),
						  value_text(TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid,
									 slot->tts_values[i]));
	}
	reader->rank = json_end(json);
	reader->is_kept = DatumGetBool(slot->tts_values[0]);
}

/* The highest or lowest among a rank that was kept, or NULL, and the source's rows of an instant.
 */
static RankReader
extreme_rank(const ColumnMap *map, Instant at, Jsonb *kept, bool highest)
{
	const Source *source = map->source;
	List *names = rank_columns(source);
	StringInfo sql = makeStringInfo();
	RankReader reader = {at};

	for (int part = 0; part < source->nparts; part++)
		appendStringInfo(sql, "%sSELECT false, %s FROM %s WHERE %s", part > 0 ? " UNION ALL " : "",
						 name_list_text(names), source->parts[part].from,
						 time_condition(map, ranges_of(at, at + 1)));
	for (int i = 0; i < list_length(names) && kept != NULL; i++)
	{
		const char *value = json_get_text(kept, psprintf("%d", i + 1));

		appendStringInfo(sql, "%s, %s", i == 0 ? " UNION ALL SELECT true" : "",
						 value ? quote_literal_cstr(value) : "NULL");
	}
	appendStringInfoString(sql, " ORDER BY");
	for (int i = 0; i < list_length(names); i++)
	{
		int place = i - map->nsequence;
		bool descends =
			place >= 0 && ((OrderColumn *) list_nth(source->order_by, place))->descending;

		appendStringInfo(sql, " %d %s NULLS %s,", i + 2, descends != highest ? "DESC" : "ASC",
						 highest ? "LAST" : "FIRST");
	}
	query_each(psprintf("%s 1 DESC LIMIT 1", sql->data), read_rank, &reader);
	return reader;
}

static Jsonb *
top_at(const SliceBook *book, Instant at)
{
	return book->has_own_places && json_get_int(book->top, "at", INSTANT_MIN) == at ? book->top
																					: NULL;
}

static bool
is_unknown(Jsonb *top)
{
	return json_get_int(top, "unknown", 0) != 0;
}

/* The time of the newest row that has been merged from any source, or INSTANT_MIN. */
Instant
newest_merged(const SliceBook *book, const Source *source)
{
	Instant newest = INSTANT_MIN;

	for (int part = 0; part < source->nparts; part++)
		newest = Max(newest, book_newest(book, source->parts[part].label));
	return newest;
}

/* Whether no source row of the newest merged bucket comes, in a way that matters, before a merged
 * one. */
bool
continues_last_load(const SliceBook *book, const ColumnMap *map)
{
	const Source *source = map->source;
	Instant newest = newest_merged(book, source);
	Instant start = bucket_of(map->calendar, newest).start;
	Jsonb *top = top_at(book, newest);

	for (int part = 0; part < source->nparts && map->has_partial && start < newest; part++)
	{
		if (query_exists(psprintf("SELECT FROM %s WHERE %s", source->parts[part].from,
								  time_condition(map, ranges_of(start, newest)))))
			return false;
	}
	return rank_columns(source) == NIL ||
		   (top != NULL && !is_unknown(top) && extreme_rank(map, newest, top, false).is_kept);
}

/* The book's "top" after a job. "newest" is what newest_merged() gives by then. */
Jsonb *
next_top_rank(const SliceBook *book, const Job *job, Instant newest)
{
	const ColumnMap *map = job->map;
	Jsonb *top = top_at(book, newest);

	if (newest == INSTANT_MIN || map->def->strategy->lists_all_keys || !needs_folded_rows(map) ||
		rank_columns(map->source) == NIL)
		return NULL;
	if (DatumGetBool(routine_call("hides_values", typed_relation(map->target)).value))
		return json_parse(psprintf("{\"at\": " INT64_FORMAT ", \"unknown\": 1}", newest));
	if (is_unknown(top) || ranges_find(job->ranges, newest) == NULL)
		return top;
	return extreme_rank(map, newest, top, true).rank;
}
