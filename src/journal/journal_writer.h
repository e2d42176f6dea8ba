/*
 * journal_writer.h
 *	  Writes the entries for the changes that the bulk path makes.
 */
#ifndef SCD2_JOURNAL_WRITER_H
#define SCD2_JOURNAL_WRITER_H

#include "changes/changes.h"
#include "journal/journal.h"

typedef struct JournalWriter JournalWriter;

extern JournalWriter *journal_writer_begin(const Journal *journal, const ColumnMap *map);
extern void journal_writer_note(JournalWriter *writer, const RowValues *before,
								const RowValues *after);
extern void journal_writer_end(JournalWriter *writer);

#endif
