/*
 * statements.h
 *	  Writes with DELETE, UPDATE and INSERT.
 */
#ifndef SCD2_STATEMENTS_H
#define SCD2_STATEMENTS_H

#include "changes/changes.h"
#include "write/following.h"

extern void statements_write(Changes *changes, const Following *following, bool inserts_in_bulk,
							 int64 *written);

#endif
