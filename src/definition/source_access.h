/*
 * source_access.h
 *	  The row security and the column privileges on what a source reads.
 */
#ifndef SCD2_SOURCE_ACCESS_H
#define SCD2_SOURCE_ACCESS_H

#include "definition/source.h"
#include "utils/jsonb.h"

extern char *source_weigh_row_security(const Source *source, Jsonb **settled, bool settles);
extern void refuse_hidden_rows(Oid target, const char *hidden_in);
extern char *source_closed_by(const Source *source);
extern void withhold_default_privileges(Oid target, const char *closed_by);

#endif
