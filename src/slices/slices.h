/*
 * slices.h
 *	  The exact catch-up: finding the days of a source that have changed since they were merged.
 *
 * For each source and day, the state keeps the count of the rows that were merged, and the sum of
 * their hashes. A catch-up sums up the whole source again, and merges the days that differ. Any
 * other run, and a first load, sums up the rows that it reads. The sums are taken under the run's
 * snapshot, never after it has read, and are stored and undone with its work. So they never speak
 * for a row that was not merged.
 */
#ifndef SCD2_SLICES_H
#define SCD2_SLICES_H

#include "job/job.h"
#include "read/dump_list.h"
#include "slices/shortcuts.h"
#include "slices/slice_list.h"
#include "state/state.h"

/* What a run has found out about the days of its source. */
typedef struct Survey
{
	SliceBook book; /* as it was before the run */
	Calendar *days;
	const RangeSet *time;	/* that was surveyed; all from the job's begin on, for a catch-up */
	Digests *parts;			/* NULL until they are read; a range with a key_filter reads none */
	Instant trimmed_before; /* the book's, after the run */
	bool skips_nulls;		/* force has just let rows without a time pass */
} Survey;

/* survey.c */
extern Survey *survey_plan(Job *job, const State *state);
extern void survey_arrange(Survey *survey, Job *job, const State *state);
extern void survey_finish(Survey *survey, Job *job, const Outcome *outcome, const State *state);
extern bool null_times_are_settled(const Definition *def, const State *state);
extern TimeRange whole_days(Calendar *days, TimeRange range);
extern RangeSet *lost_times(const Survey *survey, const Job *job);

/* Whether a late row's place depends on rows that left no trace in the target. */
static inline bool
needs_folded_rows(const ColumnMap *map)
{
	/* A plain stack of dumps says the same of every key, so their instants tell enough. */
	if (map->def->strategy->lists_all_keys)
		return !dumps_can_be_recalled(map) || map->updates;
	return map->tracks || map->has_partial || can_delete(map->def);
}

/* refills.c */
extern char *places_signature(const ColumnMap *map);
extern void note_refills(const ColumnMap *map, int part, List *slices, const RangeSet *time,
						 Digests *digests);

/* top_rank.c */
extern Instant newest_merged(const SliceBook *book, const Source *source);
extern bool continues_last_load(const SliceBook *book, const ColumnMap *map);
extern Jsonb *next_top_rank(const SliceBook *book, const Job *job, Instant newest);

/* surprises.c */
extern void surprises_watch(const Survey *survey, Job *job, const State *state);
extern void surprises_check(const Survey *survey, const Job *job, const Outcome *outcome,
							State *state);

/* rereads.c */
extern bool job_rereads(const Survey *survey, const Job *job);
extern void rereads_check(const Survey *survey, const Job *job, int64 altered);
extern void vet_repeated_hour(const Job *job, State *state);

/* positions.c */
extern char *whole_source_sql(const Source *source);
extern char *times_sql(const RangeSet *times, bool closed);
extern char *is_deletion_sql(const Source *source);
extern Jsonb *follow_positions(const Survey *survey, const Job *job, const State *state);

/* record.c */
extern bool is_overruled(const Job *job, const Digest *old, const Digest *now);
extern void survey_record(const Survey *survey, const Job *job, bool wrote, Outcome *outcome,
						  State *state);

#endif
