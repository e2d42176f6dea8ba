/*
 * packed_images.h
 *	  Many rows of a target in one bytea, as an undo journal keeps them.
 */
#ifndef SCD2_PACKED_IMAGES_H
#define SCD2_PACKED_IMAGES_H

#include "changes/changes.h"
#include "utils/array.h"
#include "utils/jsonb.h"

typedef struct ImagePacker
{
	Datum names; /* of the columns, as a text[] */
	StringInfoData buffer;
	int count; /* of the changes in it */

	int header_length;
	int ncolumns;
	struct PackedColumn *columns;
	MemoryContext scratch;
} ImagePacker;

/* One change in the text form. An image that its kind lacks is NULL. */
typedef struct ImagePair
{
	Jsonb *before;
	Jsonb *after;
} ImagePair;

extern ImagePacker *packer_create(TupleDesc desc, List *attnums, bool has_before, bool has_after);
extern void packer_add(ImagePacker *packer, const RowValues *before, const RowValues *after);
extern Datum packer_images(ImagePacker *packer);
extern void packer_reset(ImagePacker *packer);
extern List *images_unpack(ArrayType *name_array, bytea *images);

#endif
