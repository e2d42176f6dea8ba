/*
 * column_map.h
 *	  The columns that the engine carries for each row, and where they come from and go.
 */
#ifndef SCD2_COLUMN_MAP_H
#define SCD2_COLUMN_MAP_H

#include "access/tupdesc.h"
#include "definition/placeholder.h"
#include "definition/source.h"
#include "definition/stored_form.h"
#include "fmgr.h"
#include "utils/relcache.h"
#include "utils/sortsupport.h"

typedef enum ColumnKind
{
	COLUMN_SOURCE,	 /* read from the source and stored */
	COLUMN_DEPARTED, /* stored, but no longer in the source */
	COLUMN_HELPER,	 /* read to order or time events, and not stored */
	COLUMN_META		 /* a bookkeeping column that the engine needs, and writes by itself */
} ColumnKind;

/* How a column that is not tracked follows the source. */
typedef enum Carry
{
	CARRY_NONE,		/* a version keeps the value of its own row */
	CARRY_UPDATE,	/* it takes that of the last event folded into it */
	CARRY_OVERWRITE /* all versions take the key's latest */
} Carry;

typedef struct Column
{
	/* For packing, which is the hottest code. */
	int16 length;
	bool by_value;
	char align;
	bool packable; /* may take a short varlena header */

	char *name;
	ColumnKind kind;
	ColumnType type;
	AttrNumber attnum; /* in the target, or 0 */
	char *source_sql;  /* NULL reads as NULL, in both */
	char *stored_sql;
	char *exact_sql; /* source_sql with a check of the value, if the type may not hold it */
	Carry carry;
	bool is_partial; /* a source row may say "as before" in it */
	PlaceholderForm placeholder_form;
	Oid scalar_type; /* with a placeholder: its base type, or its elements' */
	bool is_array;
	bool tracked;
	bool
		identifies; /* tracked, or with none tracked one of "*": a version keeps its row by these */
	bool is_fixed;	/* an identity column, which UPDATE cannot set */
	bool signs_marker; /* a marker takes it from the deleting row */
	bool breaks_tie;   /* tied rows may not differ in it */
	FmgrInfo *equal;   /* NULL if the type has no equality */
} Column;

typedef struct OrderKey
{
	int column;
	bool descending;
	SortSupportData sort;
} OrderKey;

typedef struct ColumnMap
{
	const Definition *def;
	const Source *source; /* NULL if only the target is read */
	Oid target;			  /* InvalidOid for scd2.chain */
	TupleDesc desc;		  /* what attnums refer to */
	StoredForm form;

	const Placeholder *placeholder; /* NULL without unchanged_value */

	int nkeys; /* the key's columns come first */
	int ncolumns;
	Column *columns;
	bool key_is_bytes; /* equal keys have equal bytes */
	bool tracks;
	bool has_departed;
	bool has_fixed;
	bool has_partial;
	bool inherits;		/* a version's own values can come from the version before it */
	bool updates;		/* has a column with CARRY_UPDATE */
	bool overwrites;	/* has one with CARRY_OVERWRITE */
	bool signs_markers; /* has one with signs_marker */
	bool keeps_losers;	/* rows count even if they do not win their bucket */

	int norder;
	OrderKey *order; /* decides among rows of one instant */
	int nsequence;
	OrderKey *sequence; /* the part of "order" that is sequence_by */
	int updated_column; /* updated_at in its own type, or -1 */
	int loaded_column;	/* or -1 */

	int until_column;  /* valid_until in the type of valid_to, or -1 */
	int number_column; /* version_number, or -1 */

	/* Packed as its distance from the row's instant, so that dumps repeat each other's bytes. */
	int relative_column; /* or -1 */

	Calendar *calendar; /* on the clock of valid_from */
	char *time_sql;		/* updated_at as a value for valid_from */
	bool time_is_cast;	/* whether that is a conversion */

	/* For first_valid_from; otherwise NULL. */
	struct RowExpression *first_start;
	struct RowExpression *own_instant; /* of a stored row; NULL if the target does not hold it */
	bool stores_first_start;		   /* the target has the columns of first_valid_from */

	MemoryContext scratch;		   /* for one comparison of values */
	MemoryContext version_scratch; /* for one version on its way to a sink */
} ColumnMap;

/* column_map.c */
extern ColumnMap *column_map_for_run(const Definition *def, const Source *source, Oid target,
									 List *known_columns);
extern ColumnMap *column_map_for_source(const Definition *def, const Source *source);
extern ColumnMap *column_map_for_target(const Definition *def, Oid target, List *columns);
extern Relation column_map_open_relation(const ColumnMap *map);

/* column_names.c */
extern List *column_map_key_names(const ColumnMap *map);
extern List *column_map_other_columns(const ColumnMap *map);
extern char *column_map_from(const ColumnMap *map, int count);
extern char *column_map_key_sql(const ColumnMap *map, int position);
extern List *column_map_keys_sql(const ColumnMap *map);
extern char *column_aliases(int count);
extern void column_prepare_sort(const Column *column, SortSupport sort);

/* Whether a change can reach a key's stored rows far from it, or depend on them. */
static inline bool
spans_whole_chain(const ColumnMap *map)
{
	return map->overwrites || map->number_column >= 0 || map->first_start != NULL;
}

#endif
