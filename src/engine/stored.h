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
extern void stored_fetch(Stored *stored, Oid table, ItemPointer tid, Datum *values, bool *nulls);
extern void stored_lock(Stored *stored, Oid table, ItemPointer tid);

extern bool stored_prepare_probes(Stored *stored, Instant since);
extern double stored_rows_per_probe(const Stored *stored);
extern RowArray stored_probe(Stored *stored, const PackedKey *key, TimeRange window);
extern RowArray stored_trim(RowArray rows, TimeRange window);

extern void refuse_changed_row(Oid target);

#endif
