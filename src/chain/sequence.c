/*
 * sequence.c
 *	  sequence_by: finds the rows of a key that count for nothing, and the stored events that go.
 *
 * A row is void if one that is later in the sequence has an earlier time. So a walk in time order
 * need only keep the highest position that it has passed. Stored versions take part like source
 * rows, since a staging table or a trimmed log no longer has those.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "chain/sequence.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

/* A source row or a stored version that has a position in the sequence. */
typedef struct Numbered
{
	Row *row;
	Instant exact; /* updated_at in its own type, where that orders the rows of an instant */
	bool *is_void;
} Numbered;

typedef struct Sieve
{
	const ChainRules *rules;
	RowArray source;
	RowArray stored;
	bool *source_is_void;
	bool *stored_is_void;
	int next;		/* the first source row that is not before the stored event at hand */
	RangeSet *gone; /* the buckets of void rows */
	RangeSet *kept; /* the instants of stored events that only the target knows */
} Sieve;

static bool
has_position(const ColumnMap *map, Row *row)
{
	row_unpack(map, row);
	for (int i = 0; i < map->nsequence; i++)
	{
		if (row->nulls[map->sequence[i].column])
			return false;
	}
	return true;
}

/* Whether a row is further in the sequence than another, or than none. */
static bool
is_ahead(const ColumnMap *map, Row *a, Row *b)
{
	return b == NULL || compare_by_sequence(map, a, b) > 0;
}

/* A stored row that lacks the exact time comes last in its instant, where it voids nothing. */
static Instant
exact_time(const ColumnMap *map, const Row *row)
{
	int column = map->updated_column;

	if (!map->time_is_cast || row->nulls[column])
		return INSTANT_MAX;
	return instant_from_datum(getBaseType(map->columns[column].type.type), row->values[column]);
}

static int
compare_times(const void *a, const void *b, void *unused)
{
	const Numbered *x = a;
	const Numbered *y = b;

	if (x->row->packed->at != y->row->packed->at)
		return x->row->packed->at < y->row->packed->at ? -1 : 1;
	return (x->exact > y->exact) - (x->exact < y->exact);
}

/* Whether a stored row is a version that the run does not prune in any case. */
static bool
is_witness(const ChainRules *rules, const Row *stored)
{
	return stored->packed->kind == ROW_VERSION && !packed_is_empty(stored->packed) &&
		   ranges_find(rules->pruned, stored->packed->at) == NULL;
}

static void
mark_void_rows(Sieve *sieve)
{
	const ColumnMap *map = sieve->rules->map;
	Numbered *rows = palloc_rows(sieve->source.count + sieve->stored.count, sizeof(Numbered));
	Row *highest = NULL;
	int count = 0;

	for (int i = 0; i < sieve->source.count; i++)
	{
		Row *row = &sieve->source.rows[i];

		if (has_position(map, row))
			rows[count++] = (Numbered){row, exact_time(map, row), &sieve->source_is_void[i]};
	}
	for (int i = 0; i < sieve->stored.count; i++)
	{
		Row *row = &sieve->stored.rows[i];

		if (is_witness(sieve->rules, row) && has_position(map, row))
			rows[count++] = (Numbered){row, exact_time(map, row), &sieve->stored_is_void[i]};
	}
	qsort_interruptible(rows, count, sizeof(Numbered), compare_times, NULL);

	for (int i = 0, passed = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		for (; compare_times(&rows[passed], &rows[i], NULL) < 0; passed++)
		{
			if (is_ahead(map, rows[passed].row, highest))
				highest = rows[passed].row;
		}
		*rows[i].is_void = highest != NULL && is_ahead(map, highest, rows[i].row);
		if (*rows[i].is_void)
		{
			TimeRange bucket = bucket_of(map->calendar, rows[i].row->packed->at);

			ranges_add(sieve->gone, bucket.start, bucket.end);
		}
	}
}

/*
 * Keeps a stored event, unless the source still has its row. "version" is NULL for a deletion. That
 * stores no position, so any row of its instant may be its own, corrected.
 */
static void
keep_if_unmatched(Sieve *sieve, Instant at, Row *version)
{
	const RowArray *source = &sieve->source;

	if (ranges_find(sieve->gone, at) == NULL)
		return;
	while (sieve->next < source->count && source->rows[sieve->next].packed->at < at)
		sieve->next++;
	for (int i = sieve->next; i < source->count && source->rows[i].packed->at == at; i++)
	{
		Row *row = &source->rows[i];

		if (version == NULL ||
			(row->packed->kind == ROW_SOURCE && !is_ahead(sieve->rules->map, version, row)))
			return;
	}
	ranges_add(sieve->kept, at, at + 1);
}

/* The instant of the deletion that a stored row is or ends with, or INSTANT_MAX. */
static Instant
deletion_of(RowArray stored, int position)
{
	const PackedRow *packed = stored.rows[position].packed;
	Instant next = position + 1 < stored.count ? stored.rows[position + 1].packed->at : INSTANT_MAX;

	if (packed_is_empty(packed))
		return INSTANT_MAX;
	if (packed->kind == ROW_MARKER)
		return packed->at;
	return packed->until < next ? packed->until : INSTANT_MAX;
}

/*
 * Takes the void rows out of "source", and returns the merged time whose stored events must go: the
 * buckets of void rows, which may have left values in their winners. A stored event stays there
 * only if it is not void, and the source could not bring it back.
 *
 * Both arrays must have all of the key's rows up to the end of the merged ranges.
 */
RangeSet *
sequence_sift(const ChainRules *rules, RowArray *source, RowArray stored)
{
	Sieve sieve = {rules,
				   *source,
				   stored,
				   palloc0(source->count),
				   palloc0(stored.count),
				   .gone = ranges_empty(),
				   .kept = ranges_empty()};

	mark_void_rows(&sieve);
	if (sieve.gone->count == 0)
		return sieve.gone;

	for (int i = 0; i < stored.count; i++)
	{
		if (is_witness(rules, &stored.rows[i]) && !sieve.stored_is_void[i])
			keep_if_unmatched(&sieve, stored.rows[i].packed->at, &stored.rows[i]);
		keep_if_unmatched(&sieve, deletion_of(stored, i), NULL);
	}

	*source = (RowArray){0};
	for (int i = 0; i < sieve.source.count; i++)
	{
		if (!sieve.source_is_void[i])
			rows_append(source, sieve.source.rows[i].key, sieve.source.rows[i].packed);
	}
	return ranges_intersect(ranges_intersect(sieve.gone, rules->merged),
							ranges_holes(sieve.kept, ranges_hull(sieve.gone)));
}

/*
 * The first stored deletion that a merged row may have voided, or INSTANT_MAX if there is none. A
 * deletion stores no position, so there is no telling once its row has left the source. It cannot
 * be void for a row that is no further in the sequence than a version which it follows.
 */
Instant
sequence_find_doubt(const ChainRules *rules, RowArray source, RowArray stored)
{
	const ColumnMap *map = rules->map;
	Row *highest_merged = NULL;
	Row *highest_stored = NULL;
	int next = 0;

	for (int i = 0; i < stored.count; i++)
	{
		Row *version = &stored.rows[i];
		Instant at = deletion_of(stored, i);

		if (is_witness(rules, version) && has_position(map, version) &&
			is_ahead(map, version, highest_stored))
			highest_stored = version;
		if (ranges_find(rules->merged, at) == NULL)
			continue;
		for (; next < source.count && source.rows[next].packed->at < at; next++)
		{
			Row *row = &source.rows[next];

			if (ranges_find(rules->merged, row->packed->at) != NULL && has_position(map, row) &&
				is_ahead(map, row, highest_merged))
				highest_merged = row;
		}

		/* Its own row, or one that beats it, decides the bucket. */
		if (next < source.count && source.rows[next].packed->at < bucket_of(map->calendar, at).end)
			continue;
		if (highest_merged != NULL && is_ahead(map, highest_merged, highest_stored))
			return at;
	}
	return INSTANT_MAX;
}
