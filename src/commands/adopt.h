/*
 * adopt.h
 *	  Fitting a definition to rows that are already there.
 */
#ifndef SCD2_ADOPT_H
#define SCD2_ADOPT_H

#include "catalog/catalog.h"

extern void adopt_rows(CatalogEntry *entry, const Source *source, bool set_marks);
extern void adopt_copied_rows(CatalogEntry *entry, const Source *source);
extern void adopt_fill_roles(const CatalogEntry *entry, List *roles);

#endif
