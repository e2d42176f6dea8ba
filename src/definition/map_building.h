/*
 * map_building.h
 *	  The steps by which column_map.c builds a map.
 */
#ifndef SCD2_MAP_BUILDING_H
#define SCD2_MAP_BUILDING_H

#include "definition/column_map.h"

/* map_columns.c */
extern Form_pg_attribute column_map_find_attribute(const ColumnMap *map, const char *name);
extern Column *column_map_add(ColumnMap *map, const char *name, ColumnKind kind, ColumnType type);
extern Column *column_map_add_stored(ColumnMap *map, Form_pg_attribute attribute, ColumnKind kind);
extern int column_map_position(const ColumnMap *map, const char *name);
extern Column *column_map_add_source(ColumnMap *map, const char *name);
extern int column_map_need_source(ColumnMap *map, const char *name);

/* map_times.c */
extern void column_map_add_times(ColumnMap *map, int32 typmod);
extern void column_map_add_period_end(ColumnMap *map);
extern void column_map_add_first_start(ColumnMap *map);
extern void column_map_add_meta(ColumnMap *map);

#endif
