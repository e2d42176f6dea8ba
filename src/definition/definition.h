/*
 * definition.h
 *	  The options that tie a source to a target, as a value.
 */
#ifndef SCD2_DEFINITION_H
#define SCD2_DEFINITION_H

#include "definition/calendar.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* In the order of the arguments of scd2.define, up to OPTION_SEARCH_PATH. */
typedef enum Option
{
	OPTION_SOURCE,
	OPTION_SOURCE_QUERY,
	OPTION_KEY,
	OPTION_UPDATED_AT,
	OPTION_STRATEGY,
	OPTION_GRAIN,
	OPTION_TIME_ZONE,
	OPTION_ORDER_BY,
	OPTION_ON_TIE,
	OPTION_CHECK_COLS,
	OPTION_IGNORE_COLS,
	OPTION_DELETED_WHEN,
	OPTION_HARD_DELETES,
	OPTION_MAX_DELETE_FRACTION,
	OPTION_BEGIN_AT,
	OPTION_LOOKBACK,
	OPTION_LOADED_AT,
	OPTION_VALID_TO_CURRENT,
	OPTION_LAYOUT,
	OPTION_COLUMN_NAMES,
	OPTION_SCD_ID_KEY,
	OPTION_ON_SCHEMA_CHANGE,
	OPTION_KEEP_UNDO,
	OPTION_SEARCH_PATH,
	NOPTIONS
} Option;

typedef enum Strategy
{
	STRATEGY_LOG,
	STRATEGY_DUMPS,
	STRATEGY_TIMESTAMP,
	STRATEGY_CHECK
} Strategy;

typedef enum HardDeletes
{
	HARD_DELETES_INVALIDATE,
	HARD_DELETES_NEW_RECORD,
	HARD_DELETES_IGNORE
} HardDeletes;

typedef enum SchemaChange
{
	SCHEMA_CHANGE_APPEND,
	SCHEMA_CHANGE_IGNORE,
	SCHEMA_CHANGE_FAIL
} SchemaChange;

/* The bookkeeping columns. */
typedef enum Role
{
	ROLE_VALID_FROM,
	ROLE_VALID_TO,
	ROLE_IS_DELETED,
	ROLE_IS_CURRENT,
	ROLE_SCD_ID,
	ROLE_UPDATED_AT,
	ROLE_SOURCE,
	NROLES
} Role;

typedef struct Definition
{
	char *option[NOPTIONS]; /* as text, or NULL; the other fields derive from these */
	Strategy strategy;
	Grain grain;
	pg_tz *zone;
	bool pick_on_tie;
	HardDeletes hard_deletes;
	float8 max_delete_fraction;
	Interval *lookback;
	bool dbt_layout;
	char *role[NROLES]; /* a column's name, or NULL */
	SchemaChange on_schema_change;
	int keep_undo;

	/* Unlike a new definition, a stored one may track columns that have left the source. */
	bool is_stored;
	/* Set where the source is a copy that holds the column of ROLE_SOURCE itself. */
	bool source_is_labelled;
} Definition;

extern const char *const option_names[];
extern const char *const role_names[];

extern void definition_complete(Definition *def);
extern Definition *definition_from_json(Jsonb *options);
extern Jsonb *definition_to_json(const Definition *def);
extern bool option_differs(const Definition *a, const Definition *b, Option option);
extern bool is_role_column(const Definition *def, const char *name);

static inline bool
reads_current_state(const Definition *def)
{
	return def->strategy == STRATEGY_TIMESTAMP || def->strategy == STRATEGY_CHECK;
}

static inline bool
deletes_missing_keys(const Definition *def)
{
	return def->strategy != STRATEGY_LOG && def->hard_deletes != HARD_DELETES_IGNORE;
}

static inline bool
can_delete(const Definition *def)
{
	return def->option[OPTION_DELETED_WHEN] != NULL || deletes_missing_keys(def);
}

#endif
