/*
 * journal.h
 *	  The table in which a target's latest runs are kept for scd2.undo.
 *
 * Each row has a run_id, a change (one of change_names, or "state"), its position among those of
 * its kind, and the images before and after. An image maps column names to the text of values,
 * which still reads after a column is added or widened.
 */
#ifndef SCD2_JOURNAL_H
#define SCD2_JOURNAL_H

#include "run/catalog.h"

/* All run as the target's owner, and do nothing for a target that keeps no journal. */
extern Oid journal_open(Entry *entry);
extern void journal_close_run(const Entry *entry, int64 run_id, Jsonb *state_before);
extern void journal_trim(const Entry *entry);
extern void journal_clear(const Entry *entry);
extern void journal_forget_marks(const Entry *entry);

#endif
