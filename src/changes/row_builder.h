/*
 * row_builder.h
 *	  Turns versions into rows of the target, bookkeeping columns included.
 */
#ifndef SCD2_ROW_BUILDER_H
#define SCD2_ROW_BUILDER_H

#include "chain/chain.h"
#include "definition/scd_id.h"
#include "read/target_rows.h"

typedef struct RowBuilder
{
	const ColumnMap *map;
	TargetRows *stored;
	IdMaker *ids;
	bool fills[NMETA_COLUMNS]; /* the bookkeeping columns that it sets; all in use, unless the
								  caller says otherwise */

	TimestampTz clock; /* for written_at */
	bool renews;	   /* sets scd_id and updated_at also in rows whose event stays */

	/* The last row built, in the target's order of columns. */
	Datum *values;
	bool *nulls;
} RowBuilder;

extern RowBuilder *row_builder_create(const ColumnMap *map);
extern void row_builder_destroy(RowBuilder *builder);
extern void build_from_stored(RowBuilder *builder, const Row *stored);
extern void build_written_at(RowBuilder *builder);
extern void build_end(RowBuilder *builder, Instant until);
extern void build_version(RowBuilder *builder, const Version *version);
extern List *written_columns(const ColumnMap *map, ChangeKind kind);

#endif
