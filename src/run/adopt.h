/*
 * adopt.h
 *	  Fitting a definition to rows that are already there.
 */
#ifndef SCD2_ADOPT_H
#define SCD2_ADOPT_H

#include "run/catalog.h"

extern void adopt_rows(Entry *entry, const Source *source, bool set_marks, bool force);
extern void adopt_fill_roles(const Entry *entry, List *roles);
extern void adopt_valid_to_current(const Entry *entry, const Definition *before);

#endif
