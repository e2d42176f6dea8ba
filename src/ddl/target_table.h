/*
 * target_table.h
 *	  Keeping a target's columns and its index in step with the definition.
 */
#ifndef SCD2_TARGET_TABLE_H
#define SCD2_TARGET_TABLE_H

#include "definition/column_map.h"

/* target_table.c */
extern char *target_companion_name(Oid target, const char *suffix);
extern Oid target_create_companion(Oid target, const char *name, const char *shape);

/* target_columns.c */
extern void target_sync_times(Oid target, const Definition *def, const Definition *before,
							  const Source *source, bool is_empty);
extern char *target_alter_sql(Oid target, const Definition *def, const Source *source,
							  List *known_columns, bool alter);
extern bool target_sync_columns(Oid target, const Definition *def, const Source *source,
								List *known_columns, bool alter);

/* target_index.c */
extern bool target_defers_triggers(Oid target);
extern void target_create_index(const ColumnMap *map);

#endif
