/*
 * json.h
 *	  Reading and writing the jsonb objects in which definitions and their state are kept.
 */
#ifndef SCD2_JSON_H
#define SCD2_JSON_H

#include "base/ranges.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* Writers append one member to an object that json_begin() opened. */
extern StringInfo json_begin(void);
extern void json_put_text(StringInfo object, const char *name, const char *value);
extern void json_put_int(StringInfo object, const char *name, int64 value);
extern void json_put_ints(StringInfo object, const char *name, const int64 *values, int count);
extern void json_put_texts(StringInfo object, const char *name, List *values);
extern void json_put_ranges(StringInfo object, const char *name, const RangeSet *set);
extern void json_put_object(StringInfo object, const char *name, Jsonb *value);
extern Jsonb *json_end(StringInfo object);
extern Jsonb *json_parse(const char *json);
extern char *json_text(Jsonb *json);

/* These return an object with one member set, and go through no text. The object may be NULL. */
extern Jsonb *json_with_text(Jsonb *object, const char *name, const char *value);
extern Jsonb *json_with_object(Jsonb *object, const char *name, Jsonb *value);

/* Readers treat a NULL object, and a member of another type, like a missing member. */
extern char *json_get_text(Jsonb *object, const char *name);
extern int64 json_get_int(Jsonb *object, const char *name, int64 otherwise);
extern int64 *json_get_ints(Jsonb *object, const char *name, int *count);
extern List *json_get_texts(Jsonb *object, const char *name);
extern RangeSet *json_get_ranges(Jsonb *object, const char *name);
extern Jsonb *json_get_object(Jsonb *object, const char *name);
extern List *json_names(Jsonb *object);

#endif
