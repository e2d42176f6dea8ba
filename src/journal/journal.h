/*
 * journal.h
 *	  The table in which a target's latest runs are kept for scd2.undo.
 *
 * Each row has a run_id, a change and a position. The change is one of these:
 *
 *	"state"		"before" holds the target's marks and coverage before the run.
 *	"settings"	"before" holds what the text of the run's values depends on; see image_reader.c.
 *	one of change_names
 *				Rows of the target before and after changes of that kind, in one of two forms.
 *
 * In the packed form, "columns" and "images" hold many changes, which have the positions that
 * follow the row's own; see packed_images.c. In the text form, "before" and "after" hold one, and
 * map column names to the text of values. Runs write the first. Release 0.1.0 wrote the second, and
 * scd2.erase leaves it. Neither depends on the target's types, so those can be widened or dropped.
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

/* These need a journal. */
extern Jsonb *journal_read(Oid journal, int64 run_id, const char *change);
extern void journal_put(Oid journal, int64 run_id, const char *change, Jsonb *value);

#endif
