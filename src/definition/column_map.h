/*
 * column_map.h
 *	  The columns that the engine carries for each row, and where they come from and go.
 */
#ifndef SCD2_COLUMN_MAP_H
#define SCD2_COLUMN_MAP_H

#include "access/tupdesc.h"
#include "definition/source.h"
#include "definition/stored_form.h"
#include "utils/relcache.h"
#include "utils/sortsupport.h"

typedef enum ColumnKind
{
	COLUMN_SOURCE,	 /* read from the source and stored */
	COLUMN_DEPARTED, /* stored, but no longer in the source */
	COLUMN_HELPER	 /* read to order or time events, and not stored */
} ColumnKind;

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
	bool tracked;
	bool
		identifies; /* tracked, or with none tracked one of "*": a version keeps its row by these */
	bool is_fixed;	/* an identity column, which UPDATE cannot set */
	bool breaks_tie; /* tied rows may not differ in it */
	FmgrInfo *equal; /* NULL if the type has no equality */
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

	int nkeys; /* the key's columns come first */
	int ncolumns;
	Column *columns;
	bool key_is_bytes; /* equal keys have equal bytes */
	bool tracks;
	bool has_departed;
	bool has_fixed;

	int norder;
	OrderKey *order;	/* decides among rows of one instant */
	int updated_column; /* updated_at in its own type, or -1 */
	int loaded_column;	/* or -1 */

	/* Packed as its distance from the row's instant, so that dumps repeat each other's bytes. */
	int relative_column; /* or -1 */

	Calendar *calendar; /* on the clock of valid_from */
	char *time_sql;		/* updated_at as a value for valid_from */
	bool time_is_cast;	/* whether that is a conversion */

} ColumnMap;

/* column_map.c */
extern Form_pg_attribute column_map_find_attribute(const ColumnMap *map, const char *name);
extern ColumnMap *column_map_for_run(const Definition *def, const Source *source, Oid target,
									 List *known_columns);
extern ColumnMap *column_map_for_source(const Definition *def, const Source *source);
extern ColumnMap *column_map_for_target(const Definition *def, Oid target, List *columns);
extern Relation column_map_open_relation(const ColumnMap *map);

/* column_names.c */
extern List *column_map_key_names(const ColumnMap *map);
extern List *column_map_other_columns(const ColumnMap *map);
extern char *column_map_key_from(const ColumnMap *map);
extern char *column_map_key_sql(const ColumnMap *map, int position);
extern List *column_map_keys_sql(const ColumnMap *map);
extern char *column_map_key_aliases(const ColumnMap *map);

#endif
