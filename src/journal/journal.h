/*
 * journal.h
 *	  A merge's part in the table <target>__journal, which sql/journal/table.sql describes.
 */
#ifndef SCD2_JOURNAL_H
#define SCD2_JOURNAL_H

#include "utils/jsonb.h"
#include "utils/reltrigger.h"

/* A run that is at work in a journal. */
typedef struct Journal
{
	Oid relid;
	int64 run_id;
	struct Head *head; /* private to journal.c */
} Journal;

extern bool is_journal(Oid relid);
extern bool is_journal_trigger(const Trigger *trigger);
extern void journal_hand_over(Oid target, Oid journal);

/* These run as the target's owner. */
extern Journal journal_begin_run(Oid target, int64 run_id, Jsonb *state_before, bool is_load);
extern void journal_before_writing(const Journal *journal);
extern void journal_end_run(Oid target, const Journal *journal, int64 written);

#endif
