/*
 * outline.h
 *	  A source as the shared steps of scd2.define are told of it.
 */
#ifndef SCD2_OUTLINE_H
#define SCD2_OUTLINE_H

#include "definition/source.h"

extern Jsonb *source_spelling(const Source *source);
extern Jsonb *source_outline(const Source *source, const Definition *def);

#endif
