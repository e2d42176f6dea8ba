/*
 * absence.h
 *	  For which keys, and when, having no row in the source is a deletion.
 *
 * This is for a source that lists all keys. By default the answer is "all, always".
 */
#ifndef SCD2_ABSENCE_H
#define SCD2_ABSENCE_H

#include "rows/row.h"

typedef struct Absence Absence;

extern Absence *absence_read(const ColumnMap *map, Calendar *buckets, const RangeSet *ranges);
extern const RangeSet *absence_limits(const Absence *absence, const PackedKey *key);
extern int64 count_deletable_keys(const ColumnMap *map, int64 enough);
extern const char *option_linking_keys(const Definition *def);

#endif
