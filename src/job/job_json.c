/*
 * job_json.c
 *	  What the backends that give each process some of the keys have to tell each other.
 */
#include "postgres.h"

#include "job/job_json.h"
#include "base/json.h"

/* The known columns from which another process makes the same map. */
List *
departed_columns(const ColumnMap *map)
{
	List *names = NIL;

	for (int i = 0; i < map->ncolumns; i++)
	{
		if (map->columns[i].kind == COLUMN_DEPARTED)
			names = lappend(names, map->columns[i].name);
	}
	return names;
}

/* Writes the outcome for some of the keys, for outcome_add(). */
void
outcome_to_json(const Job *job, const Outcome *outcome, StringInfo json)
{
	json_put_int(json, "rows_read", outcome->rows_read);
	json_put_int(json, "rows_without_time", outcome->rows_without_time);
	json_put_int(json, "newest", outcome->newest);
	json_put_int(json, "newest_past", outcome->newest_past);
	json_put_ints(json, "loaded", outcome->loaded, job->map->source->nparts);
	json_put_text(json, "lost_key", outcome->lost_key);
	json_put_int(json, "lost_at", outcome->lost_at);
	json_put_int(json, "deleted_keys", outcome->deleted_keys);
	json_put_ints(json, "dump_counts", (const int64 *) outcome->dump_counts,
				  outcome->ndump_counts * (int) (sizeof(DumpCount) / sizeof(int64)));
}

/* Each process reads past the ranges as far as its own keys need, so the lists can differ. */
static void
add_dump_counts(Outcome *sum, const DumpCount *more, int nmore)
{
	DumpCount *counts = palloc((sum->ndump_counts + nmore + 1) * sizeof(DumpCount));
	int count = 0;
	int old = 0;

	for (const DumpCount *next = more; next < more + nmore; next++)
	{
		while (old < sum->ndump_counts && sum->dump_counts[old].at < next->at)
			counts[count++] = sum->dump_counts[old++];
		counts[count] = *next;
		if (old < sum->ndump_counts && sum->dump_counts[old].at == next->at)
		{
			counts[count].alive += sum->dump_counts[old].alive;
			counts[count].deleted += sum->dump_counts[old++].deleted;
		}
		count++;
	}
	while (old < sum->ndump_counts)
		counts[count++] = sum->dump_counts[old++];

	if (sum->dump_counts != NULL)
		pfree(sum->dump_counts);
	sum->dump_counts = counts;
	sum->ndump_counts = count;
}

/* Adds what outcome_to_json() wrote. */
void
outcome_add(const Job *job, Jsonb *json, Outcome *sum)
{
	char *lost_key = json_get_text(json, "lost_key");
	Instant lost_at = json_get_int(json, "lost_at", 0);
	int count;
	int64 *numbers = json_get_ints(json, "loaded", &count);

	sum->rows_read += json_get_int(json, "rows_read", 0);
	sum->rows_without_time += json_get_int(json, "rows_without_time", 0);
	sum->deleted_keys += json_get_int(json, "deleted_keys", 0);
	sum->newest = Max(sum->newest, json_get_int(json, "newest", INSTANT_MIN));
	sum->newest_past = Max(sum->newest_past, json_get_int(json, "newest_past", INSTANT_MIN));
	for (int part = 0; part < Min(count, job->map->source->nparts); part++)
		sum->loaded[part] = Max(sum->loaded[part], numbers[part]);

	if (lost_key != NULL && is_first_loss(sum, lost_key, lost_at))
	{
		sum->lost_key = lost_key;
		sum->lost_at = lost_at;
	}
	numbers = json_get_ints(json, "dump_counts", &count);
	add_dump_counts(sum, (DumpCount *) numbers, count / (int) (sizeof(DumpCount) / sizeof(int64)));
	pfree(numbers);
}
