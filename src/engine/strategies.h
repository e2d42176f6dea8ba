/*
 * strategies.h
 *	  How dumps and current state turn a key's winners into events. A log's winners are its events.
 */
#ifndef SCD2_STRATEGIES_H
#define SCD2_STRATEGIES_H

#include "engine/engine.h"

/* dumps.c */
extern void dumps_note(DumpArray *dumps, Calendar *calendar, Instant at);
extern DumpArray dumps_combine(const Layout *layout, const DumpArray *parts);
extern DumpArray dumps_within(const DumpArray *dumps, const RangeSet *ranges);
extern EventArray dumps_events(const Layout *layout, DumpArray dumps, EventArray winners);
extern void dumps_begin_counts(DumpArray dumps, Outcome *outcome);
extern void dumps_count(DumpArray dumps, EventArray events, const Chain *chain, Instant end,
						Outcome *outcome);

/* current.c; "winner" is NULL for a key that the source does not have */
extern bool current_has_event(const Job *job, const Event *winner, RowArray stored);
extern bool current_needs_history(Instant as_of, RowArray open);
extern EventArray current_events(const Job *job, Instant as_of, const Event *winner,
								 RowArray stored, RangeSet *pruned);

#endif
