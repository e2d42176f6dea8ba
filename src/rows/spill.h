/*
 * spill.h
 *	  Temporary files of records, divided by a hash of the key, so that each can be grouped alone.
 */
#ifndef SCD2_SPILL_H
#define SCD2_SPILL_H

#include "rows/record.h"

typedef struct Spill Spill;

extern Spill *spill_create(double tablefuls);
extern void spill_write(Spill *spill, const Record *record);
extern int64 spill_write_all(Spill *spill, const char *records, size_t size);
extern double spill_key_count(Spill *spill);
extern bool spill_next_file(Spill *spill);
extern size_t spill_read(Spill *spill, const char **records);
extern bool spill_divide_file(Spill *spill);
extern void spill_destroy(Spill *spill);

#endif
