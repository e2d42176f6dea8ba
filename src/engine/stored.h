/*
 * stored.h
 *	  Direct access to a target's rows: by their place, and by key through an index.
 *
 * It checks no privileges; see require_reader().
 */
#ifndef SCD2_STORED_H
#define SCD2_STORED_H

#include "engine/grouper.h"
#include "executor/tuptable.h"

typedef struct Stored Stored;

extern Stored *stored_open(const Layout *layout);
extern void stored_close(Stored *stored);

extern bool stored_is_empty(const Layout *layout);
extern bool stored_scan(const Layout *layout, TimeRange window, Grouper *grouper);
extern void stored_fetch(Stored *stored, Oid table, ItemPointer tid, Datum *values, bool *nulls);
extern void stored_lock(Stored *stored, Oid table, ItemPointer tid);

extern bool stored_prepare_probes(Stored *stored, Instant since);
extern double stored_rows_per_probe(const Stored *stored);
extern RowArray stored_probe(Stored *stored, const PackedKey *key, TimeRange window);
extern RowArray stored_trim(RowArray rows, TimeRange window);

extern void refuse_changed_row(Oid target);

/*
 * The times of a stored row, from valid_from and valid_to. One without a valid_from is valid for
 * no time.
 */
static inline PackedRow
stored_header(const Layout *layout, const Datum *times, const bool *nulls)
{
	PackedRow header = {.at = INSTANT_MIN, .until = INSTANT_MIN, .kind = ITEM_VERSION};

	if (nulls[0])
		return header;
	header.at = instant_from_datum(layout->calendar->type, times[0]);
	header.until = nulls[1] ? INSTANT_MAX : instant_from_datum(layout->calendar->type, times[1]);
	if (header.until >= layout->open_from)
		header.until = INSTANT_MAX;
	return header;
}

#endif
