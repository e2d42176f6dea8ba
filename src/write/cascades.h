/*
 * cascades.h
 *	  Keeps a write from deleting rows of another table through ON DELETE CASCADE.
 */
#ifndef SCD2_CASCADES_H
#define SCD2_CASCADES_H

#include "changes/changes.h"

typedef struct CascadeWatch CascadeWatch;

/* These surround the write. The watch is NULL if nothing can cascade. */
extern CascadeWatch *cascades_watch(const Changes *changes);
extern void cascades_refuse(const CascadeWatch *watch);

#endif
