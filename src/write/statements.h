/*
 * statements.h
 *	  Writes with DELETE, UPDATE and INSERT.
 */
#ifndef SCD2_STATEMENTS_H
#define SCD2_STATEMENTS_H

#include "read/target_rows.h"
#include "write/changes.h"
#include "write/journal.h"

extern void statements_lock_rows(Changes *changes, TargetRows *stored);
extern int64 statements_write(Changes *changes, ChangeKind kind, const Journal *journal);

#endif
