/*
 * dump_recall.c
 *	  Reads from a key's stored rows what a dump held that has left the source.
 *
 * A dump lists all keys. So a version that is in force at its instant was in it, and a key that is
 * not alive then was not. That gives back the events that folded, which a late dump can uncover:
 *
 * 	stored		A[1, open)					and there was a dump on the 5th
 * 	late		B on the 3rd
 * 	result		A[1, 3) B[3, 5) A[5, open)
 */
#include "postgres.h"

#include "strategy/dumps.h"
#include "utils/lsyscache.h"

/* Whether a column holds just the time of its version's own row. */
static bool
holds_own_time(const ColumnMap *map, int position)
{
	const Column *column = &map->columns[position];
	const char *name = map->source->updated_at->column;

	return (position == map->updated_column || (name != NULL && strcmp(column->name, name) == 0)) &&
		   !column->tracked && column->carry == CARRY_NONE &&
		   is_time_type(getBaseType(column->type.type));
}

/* A source row with the values of a version, and another time. */
static Row *
row_at(const ColumnMap *map, Row *version, Instant at)
{
	Row *row = row_derive(map, version);
	PackedRow *packed = palloc(sizeof(PackedRow));

	*packed = (PackedRow){
		.data = version->packed->data, .size = version->packed->size, .at = at, .kind = ROW_SOURCE};
	row->packed = packed;
	for (int i = map->nkeys; i < map->ncolumns; i++)
	{
		Oid type;

		if (!holds_own_time(map, i))
			continue;
		type = getBaseType(map->columns[i].type.type);
		row->values[i] =
			instant_to_datum(type, instant_convert(at, map->calendar->type, type, map->def->zone));
		row->nulls[i] = false;
	}
	return row;
}

/*
 * Makes a key's event for a dump that has left the source, and returns false if there is none. It
 * takes the rows that end before the dump off "stored", so dumps must come in time order.
 */
bool
recall_event(const ColumnMap *map, const Dump *dump, RowArray *stored, Event *event)
{
	TimeRange bucket = dump->bucket;
	Row *version = NULL; /* in force at the bucket's end */
	int nevents = 0;

	while (stored->count > 0 && stored->rows->packed->until < bucket.start)
		*stored = (RowArray){stored->rows + 1, stored->count - 1};

	*event = (Event){.at = dump->at, .bucket = bucket, .is_complete = true, .is_recalled = true};
	for (int i = 0; i < stored->count && stored->rows[i].packed->at < bucket.end; i++)
	{
		const PackedRow *row = stored->rows[i].packed;
		Instant next = i + 1 < stored->count ? stored->rows[i + 1].packed->at : INSTANT_MAX;

		if (packed_is_empty(row))
			continue;
		version = row->kind == ROW_VERSION && row->until >= bucket.end ? &stored->rows[i] : NULL;
		if (row->at >= bucket.start)
		{
			event->at = row->at;
			nevents++;
		}
		if (row->until < Min(next, bucket.end))
		{
			event->at = row->until;
			nevents++;
		}
	}

	/* Several events in one bucket are adopted history, which no dump may replace. */
	if (nevents > 1 || (version == NULL && dump->recall == RECALL_PARTIAL))
		return false;
	if (dump->recall == RECALL_STARTS && (version == NULL || nevents == 0))
		return false;
	event->is_deletion = version == NULL;
	if (version != NULL)
		event->row = nevents == 1 ? version : row_at(map, version, dump->at);
	return true;
}

/* Refuses a final chain that a recalled event has changed, if that event is in doubt. */
void
refuse_doubtful_recall(const ColumnMap *map, const PackedKey *key, const DumpArray *dumps,
					   EventArray events)
{
	for (const Event *event = events.events; event < events.events + events.count; event++)
	{
		const Dump *dump = event->is_recalled ? dump_at(dumps, event->at) : NULL;
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];
		const char *when;

		if (dump == NULL || event->fate == EVENT_PASSED || dump->recall == RECALL_EXACT ||
			dump->recall == RECALL_STARTS)
			continue;
		/* A version that begins in a dump was in it. */
		if (dump->recall == RECALL_PARTIAL && !event->row->is_derived)
			continue;

		unpack_key(map, key, values, nulls);
		when = instant_text(map->calendar->type, dump->at);
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot tell how long a late change of key %s lasted",
				   key_text(map, values, nulls)),
			dump->recall == RECALL_GUESS
				? errdetail(
					  "The source has no dump of %s, and the target does not say which dumps came before that one.",
					  when)
				: errdetail(
					  "The dump of %s is not whole in the source, and the target does not say whether it held the key.",
					  when),
			errhint(
				"Put the later dumps back into the source. To go by what the target shows, pass force => true."));
	}
}
