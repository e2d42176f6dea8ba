/*
 * definition.h
 *	  The options that tie a source to a target, as a value.
 */
#ifndef SCD2_DEFINITION_H
#define SCD2_DEFINITION_H

#include "definition/calendar.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* The options that the C reads. The table of all options is src/sql/define/options.sql. */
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
	OPTION_OVERWRITE_COLS,
	OPTION_UPDATE_COLS,
	OPTION_PARTIAL_COLS,
	OPTION_UNCHANGED_VALUE,
	OPTION_FIRST_VALID_FROM,
	OPTION_DELETE_SCOPE,
	OPTION_VALID_TO_OFFSET,
	OPTION_FLAG_VALUES,
	OPTION_VALID_UNTIL,
	OPTION_SEQUENCE_BY,
	OPTION_TRUNCATED_WHEN,
	OPTION_KEEP_PAST,

	/* The settings that scd2.define saves. */
	OPTION_SEARCH_PATH,
	OPTION_DATE_ORDER,
	OPTION_INTERVAL_STYLE,
	NOPTIONS
} Option;

/*
 * What the options, the map of columns and a run's arguments depend on in a strategy. It is the
 * first member of a Strategy, and each file in strategy/ fills in its own.
 */
typedef struct StrategyTraits
{
	const char *name;

	/* The source keeps its past, so a run takes a range, and leaves marks and coverage. */
	bool has_ranges;

	/* The source is the present, one row per key, and a run has a time of its own. */
	bool has_as_of;

	/* A key that the source lacks has been deleted, unless hard_deletes says to ignore that. */
	bool lists_all_keys;

	/* Each source row has its own end, valid_until, and rows may overlap. */
	bool has_periods;

	bool allows_no_updated_at;

	/* A source row's updated_at is compared with the stored one. */
	bool compares_updated_at;

	/* Most source rows repeat an earlier one in all but updated_at. */
	bool repeats_rows;

	/* A row that has nothing but times is a blank line of a file, and is skipped. */
	bool has_blank_rows;
} StrategyTraits;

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

/* The bookkeeping columns of a target. The option column_names calls them roles. */
typedef enum MetaColumn
{
	META_VALID_FROM,
	META_VALID_TO,
	META_IS_DELETED,
	META_IS_CURRENT,
	META_SCD_ID,
	META_UPDATED_AT,
	META_SOURCE,
	META_VERSION_NUMBER,
	META_WRITTEN_AT,
	NMETA_COLUMNS
} MetaColumn;

typedef struct Definition
{
	char *option[NOPTIONS]; /* as text, or NULL; the other fields derive from these */
	Jsonb *stored;			/* as they were read, with those that the C does not know */
	const StrategyTraits *strategy;
	Grain grain;
	pg_tz *zone;
	bool pick_on_tie;
	HardDeletes hard_deletes;
	float8 max_delete_fraction;
	Interval *lookback; /* NULL if a catch-up is exact, and goes by no mark */
	bool dbt_layout;
	char *meta[NMETA_COLUMNS]; /* a column's name, or NULL */
	SchemaChange on_schema_change;
	int keep_undo;
	int64 valid_to_offset; /* in microseconds */
	char *flag_words[2];   /* false and true, or NULLs */

	/* Unlike a new definition, a stored one may track columns that have left the source. */
	bool is_stored;
	/* Set where the source is a copy that holds the column of META_SOURCE itself. */
	bool source_is_labelled;
	/* Set where facts follow the target; see write/following.c. */
	bool has_links;
} Definition;

extern const char *const option_names[];
extern const char *const meta_names[];

extern Definition *definition_read(Jsonb *options, const StrategyTraits *strategy);
extern Jsonb *definition_to_json(const Definition *def);
extern bool option_differs(const Definition *a, const Definition *b, Option option);
extern bool option_is_given(const Definition *def, Option option);
extern bool is_meta_column(const Definition *def, const char *name);

/* Whether a key that the source lacks counts as deleted. */
static inline bool
deletes_missing_keys(const Definition *def)
{
	return def->strategy->lists_all_keys && def->hard_deletes != HARD_DELETES_IGNORE;
}

/* Whether a key can stop being alive, so that a gap in its chain is no fault. */
static inline bool
can_delete(const Definition *def)
{
	return def->option[OPTION_DELETED_WHEN] != NULL || def->option[OPTION_TRUNCATED_WHEN] != NULL ||
		   deletes_missing_keys(def) || def->strategy->has_periods;
}

#endif
