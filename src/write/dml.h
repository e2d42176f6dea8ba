/*
 * dml.h
 *	  The one DELETE, UPDATE or INSERT that makes the changes of a kind.
 */
#ifndef SCD2_DML_H
#define SCD2_DML_H

#include "changes/changes.h"

extern CmdType dml_command(ChangeKind kind);
extern int64 dml_run(Changes *changes, ChangeKind kind, bool fires_triggers);

#endif
