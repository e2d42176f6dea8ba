/*
 * journal_writer.h
 *	  Notes a run's changes in the undo journal, as either path makes them.
 */
#ifndef SCD2_JOURNAL_WRITER_H
#define SCD2_JOURNAL_WRITER_H

#include "changes/changes.h"
#include "journal/journal.h"

typedef struct JournalWriter JournalWriter;

extern JournalWriter *journal_writer_begin(const Journal *journal, const ColumnMap *map);
extern List *journal_writer_columns(const JournalWriter *writer, ChangeKind kind);
extern void journal_writer_note(JournalWriter *writer, ChangeKind kind, const RowValues *before,
								const RowValues *after);
extern void journal_writer_end(JournalWriter *writer);

#endif
