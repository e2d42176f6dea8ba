/*
 * target.h
 *	  Creating a target, and keeping its columns and its index in step with the definition.
 */
#ifndef SCD2_TARGET_H
#define SCD2_TARGET_H

#include "definition/layout.h"
#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* An index on the key's columns, in any order, and then valid_from. */
typedef struct ChainIndex
{
	Relation relation;
	int key_column[INDEX_MAX_KEYS]; /* for each of its leading columns, the layout's */
} ChainIndex;

/* target.c */
extern Oid target_create(const RangeVar *name, const Definition *def, const Source *source);
extern void target_check_kind(Oid target);
extern bool target_has_rows(Oid target);
extern List *target_sync_roles(Oid target, const Definition *def, const Definition *before,
							   const Source *source, bool is_empty);
extern char *target_companion_name(Oid target, const char *suffix);
extern Oid target_create_companion(Oid target, const char *name, const char *shape);

/* columns.c */
extern bool type_holds(ColumnType outer, ColumnType inner);
extern void target_sync_times(Oid target, const Definition *def, const Definition *before,
							  const Source *source, bool is_empty);
extern char *target_alter_sql(Oid target, const Definition *def, const Source *source,
							  List *known_columns, bool alter);
extern bool target_sync_columns(Oid target, const Definition *def, const Source *source,
								List *known_columns, bool alter);

/* index.c */
extern bool chain_index_open(const Layout *layout, Relation table, ChainIndex *index);
extern bool chain_index_is_unique(const Layout *layout, const ChainIndex *index);
extern bool target_has_index(const Layout *layout);
extern bool target_defers_triggers(Oid target);
extern void target_drop_index(const Layout *layout);
extern void target_create_index(const Layout *layout);

#endif
