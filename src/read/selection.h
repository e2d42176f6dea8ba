/*
 * selection.h
 *	  Plans to select the columns of a map from the source or the target.
 */
#ifndef SCD2_SELECTION_H
#define SCD2_SELECTION_H

#include "definition/column_map.h"
#include "nodes/plannodes.h"

typedef struct Selection
{
	const char *sql;
	PlannedStmt *plan;
} Selection;

extern char *selection_sql(const ColumnMap *map, bool stored, List *more, const char *from,
						   const char *where);
extern Selection plan_selection(const ColumnMap *map, bool stored, List *more, const char *from,
								const char *where);

#endif
