/*
 * scd_id.h
 *	  The values of scd_id.
 */
#ifndef SCD2_SCD_ID_H
#define SCD2_SCD_ID_H

#include "definition/column_map.h"

typedef struct IdMaker IdMaker;

extern IdMaker *ids_create(const ColumnMap *map);
extern char *id_of_version(IdMaker *ids, const Datum *key, const bool *key_nulls, Instant from);
extern char *id_of_marker(IdMaker *ids, const char *previous, Instant from);

#endif
