/*
 * packed_images.h
 *	  Reads the rows that release 0.2.0 packed into a bytea.
 */
#ifndef SCD2_PACKED_IMAGES_H
#define SCD2_PACKED_IMAGES_H

#include "nodes/pg_list.h"
#include "utils/array.h"
#include "utils/jsonb.h"

/* One change in the text form. An image that its kind lacks is NULL. */
typedef struct ImagePair
{
	Jsonb *before;
	Jsonb *after;
} ImagePair;

extern List *images_unpack(ArrayType *name_array, bytea *images);

#endif
