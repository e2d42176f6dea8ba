/*
 * image_reader.h
 *	  Turns the text in an undo journal back into the values that a run saw.
 */
#ifndef SCD2_IMAGE_READER_H
#define SCD2_IMAGE_READER_H

#include "changes/changes.h"
#include "journal/journal.h"

typedef struct ImageReader ImageReader;

extern Jsonb *image_settings(Oid journal, TupleDesc desc);
extern ImageReader *image_reader_begin(const Journal *journal, const ColumnMap *map);
extern Datum image_reader_value(ImageReader *reader, AttrNumber attnum, char *text);
extern void image_reader_end(ImageReader *reader);

#endif
