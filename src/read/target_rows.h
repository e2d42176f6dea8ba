/*
 * target_rows.h
 *	  Direct access to a target's rows: by their place, and by key through an index.
 *
 * It checks no privileges; see require_reader().
 */
#ifndef SCD2_TARGET_ROWS_H
#define SCD2_TARGET_ROWS_H

#include "executor/tuptable.h"
#include "rows/grouper.h"

struct PageScan;

typedef struct TargetRows TargetRows;

/* What a stored row's header is made from: valid_from, valid_to, is_deleted and is_current. */
#define NSTORED_METAS 4

extern const MetaColumn stored_metas[NSTORED_METAS];

typedef struct StoredMetas
{
	Datum values[NSTORED_METAS];
	bool nulls[NSTORED_METAS];
} StoredMetas;

/* target_rows.c */
extern TargetRows *target_rows_open(const ColumnMap *map);
extern void target_rows_close(TargetRows *stored);
extern bool target_is_empty(const ColumnMap *map);
extern void target_row_fetch(TargetRows *stored, Oid table, ItemPointer tid, Datum *values,
							 bool *nulls);
extern void target_row_lock(TargetRows *stored, Oid table, ItemPointer tid);
extern void refuse_changed_row(Oid target);
extern bool computes_stored_values(const ColumnMap *map);
extern void want_stored_row(struct PageScan *pages, const ColumnMap *map, Datum *values,
							bool *nulls, StoredMetas *metas);

/* target_probe.c */
extern bool probes_prepare(TargetRows *stored, Instant since);
extern double probes_break_even(const TargetRows *stored);
extern RowArray probe_key(TargetRows *stored, const PackedKey *key, TimeRange window);

/* The header of a stored row, from its valid_from and valid_to. */
static inline PackedRow
stored_header(const ColumnMap *map, const Datum *times, const bool *nulls)
{
	TimeRange period = stored_form_read_period(&map->form, times, nulls);

	return (PackedRow){.at = period.start,
					   .until = period.end,
					   .kind = ROW_VERSION,
					   .flags = nulls[0] ? ROW_NO_START : 0};
}

/* Completes such a header from is_deleted and is_current, which are NULL if they are not in use. */
static inline void
stored_header_read_flags(const ColumnMap *map, const Datum *flags, const bool *nulls,
						 PackedRow *header)
{
	const StoredForm *form = &map->form;
	FlagValue deleted =
		nulls[0] ? FLAG_FALSE : stored_form_read_flag(form, META_IS_DELETED, flags[0]);

	if (deleted == FLAG_TRUE)
		header->kind = ROW_MARKER;
	else if (deleted == FLAG_UNKNOWN)
		header->flags |= ROW_UNREADABLE;

	if (form->meta[META_IS_CURRENT].attnum != InvalidAttrNumber &&
		(nulls[1] || stored_form_read_flag(form, META_IS_CURRENT, flags[1]) !=
						 (header->until == INSTANT_MAX ? FLAG_TRUE : FLAG_FALSE)))
		header->flags |= ROW_WRONG_CURRENT;
}

#endif
