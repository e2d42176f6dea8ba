/*
 * following.h
 *	  Has linked facts follow what a writer writes.
 */
#ifndef SCD2_FOLLOWING_H
#define SCD2_FOLLOWING_H

#include "changes/changes.h"

typedef struct Following Following;

extern Following *following_begin(Changes *changes, bool was_empty);
extern void following_finish(const Following *following);

#endif
