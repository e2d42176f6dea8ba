/*
 * own_columns.h
 *	  The values that a target gives to columns itself: defaults, and virtual generated columns.
 */
#ifndef SCD2_OWN_COLUMNS_H
#define SCD2_OWN_COLUMNS_H

#include "changes/changes.h"

/* Expressions for some of a target's columns. It is NULL if there are none. */
typedef struct OwnColumns OwnColumns;

extern bool defaults_may_read_tables(const ColumnMap *map);
extern bool defaults_depend_on_order(const ColumnMap *map);
extern OwnColumns *own_defaults(const ColumnMap *map, List *written);
extern OwnColumns *own_virtual_columns(const ColumnMap *map);
extern void own_columns_fill(OwnColumns *own, RowValues row);

#endif
