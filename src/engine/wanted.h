/*
 * wanted.h
 *	  The keys whose chains need another pass over the source.
 */
#ifndef SCD2_WANTED_H
#define SCD2_WANTED_H

#include "engine/grouper.h"

typedef struct WantedKeys WantedKeys;

extern WantedKeys *wanted_create(const Layout *layout);
extern void wanted_add(WantedKeys *wanted, const PackedKey *key);
extern int64 wanted_count(const WantedKeys *wanted);
extern char *wanted_hand_over(WantedKeys *wanted, Grouper *grouper);
extern void wanted_destroy(WantedKeys *wanted);

#endif
