/*
 * chunk_moves.h
 *	  Updates that may take a row of a hypertable out of its chunk.
 */
#ifndef SCD2_CHUNK_MOVES_H
#define SCD2_CHUNK_MOVES_H

#include "changes/changes.h"

extern Changes *chunk_moves_split(Changes *changes);

#endif
