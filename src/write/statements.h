/*
 * statements.h
 *	  Writes with DELETE, UPDATE and INSERT.
 */
#ifndef SCD2_STATEMENTS_H
#define SCD2_STATEMENTS_H

#include "changes/changes.h"

extern void statements_write(Changes *changes, int64 *written);

#endif
