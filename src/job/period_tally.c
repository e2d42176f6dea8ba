/*
 * period_tally.c
 *	  Adds up what the processes of a job on periods have met.
 */
#include "postgres.h"

#include "job/period_tally.h"

#define NEND_COUNTS ((int) (sizeof(EndCounts) / sizeof(int64)))

/* Keeps the oldest version, with a copy of its key. That must not depend on the order of the keys.
 */
void
period_tally_note_unsourced(PeriodTally *tally, const char *key, Instant at)
{
	if (tally->unsourced_key != NULL)
	{
		if (at > tally->unsourced_at ||
			(at == tally->unsourced_at && strcmp(key, tally->unsourced_key) >= 0))
			return;
		pfree(tally->unsourced_key);
	}
	tally->unsourced_key = pstrdup(key);
	tally->unsourced_at = at;
}

/* Writes a tally as members of an outcome's object. */
void
period_tally_to_json(const PeriodTally *tally, StringInfo json)
{
	json_put_ints(json, "period_ends", (const int64 *) &tally->ends, NEND_COUNTS);
	json_put_text(json, "unsourced_key", tally->unsourced_key);
	json_put_int(json, "unsourced_at", tally->unsourced_at);
}

/* Adds what period_tally_to_json() wrote. */
void
period_tally_add(PeriodTally *sum, Jsonb *json)
{
	const char *key = json_get_text(json, "unsourced_key");
	int count;
	int64 *counts = json_get_ints(json, "period_ends", &count);

	for (int i = 0; i < Min(count, NEND_COUNTS); i++)
		((int64 *) &sum->ends)[i] += counts[i];
	if (key != NULL)
		period_tally_note_unsourced(sum, key, json_get_int(json, "unsourced_at", 0));
}
