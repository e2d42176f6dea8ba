/*
 * blank_rows.h
 *	  Leaves out the source rows that are blank lines of a file.
 */
#ifndef SCD2_BLANK_ROWS_H
#define SCD2_BLANK_ROWS_H

#include "definition/source.h"

extern void source_skip_blank_rows(Source *source, const Definition *def);

#endif
