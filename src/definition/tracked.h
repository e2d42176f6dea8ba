/*
 * tracked.h
 *	  Which columns a definition tracks, by their names alone.
 */
#ifndef SCD2_TRACKED_H
#define SCD2_TRACKED_H

#include "definition/definition.h"

extern List *option_columns(const Definition *def, Option option);
extern List *option_mentions(const Definition *def, Option option);
extern List *carried_columns(const Definition *def);
extern List *loader_columns(const Definition *def, List *columns);
extern List *columns_that_count(const Definition *def, List *columns);

#endif
