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

#include "utils/jsonb.h"

/* A table in which to note the rows before and after each change. */
typedef struct Journal
{
	Oid relid;
	int64 run_id;
} Journal;

/* All run as the target's owner, and do nothing if "journal" is InvalidOid. */

extern Oid journal_open(Oid target, Oid journal, int keep_undo);
extern void journal_close_run(Oid journal, int64 run_id, Jsonb *state_before, int keep_undo);
extern void journal_trim(Oid journal, int keep_undo);
extern void journal_clear(Oid journal);
extern void journal_forget_marks(Oid journal);

#endif
