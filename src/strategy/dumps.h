/*
 * dumps.h
 *	  What the files of the dumps strategy share.
 *
 * "Deliveries" are an array with the dumps of each part of the source.
 */
#ifndef SCD2_DUMPS_H
#define SCD2_DUMPS_H

#include "strategy/strategy.h"

/* dump_series.c */
extern int own_keys_column(const ColumnMap *map);
extern List *find_dump_series(const Job *job, const DumpArray *deliveries, const RangeSet *ranges);
extern int series_of_key(const ColumnMap *map, List *all, const PackedKey *key);

/* dump_memory.c */
extern Jsonb *dump_memory_open(const Job *job, const State *state);
extern DumpArray *remembered_deliveries(const Job *job, const RangeSet *ranges);
extern bool dump_is_new(const Job *job, const State *state, int part, TimeRange bucket);
extern Instant dumps_known_from(const Job *job);
extern RangeSet *guess_old_dumps(const Job *job);
extern Jsonb *remember_dumps(const Job *job, const DumpArray *deliveries);

/* dump_recall.c */
extern bool recall_event(const ColumnMap *map, const Dump *dump, RowArray *stored, Event *event);
extern void refuse_doubtful_recall(const ColumnMap *map, const PackedKey *key,
								   const DumpArray *dumps, EventArray events);

/* dump_guards.c */
extern void check_one_dump_a_day(const Job *job, const DumpArray *deliveries);
extern void check_quiet_sources(const Job *job, State *state);

/* first_dumps.c */
extern Jsonb *plan_first_dumps(Job *job, Jsonb *remembered);

/* The time in which a job drops what the source lacks. */
static inline const RangeSet *
pruned_time(const Job *job)
{
	if (job->mode == MODE_MERGE)
		return ranges_empty();
	return ranges_intersect(job_asked_ranges(job), ranges_of(job->pruned_from, INSTANT_MAX));
}

#endif
