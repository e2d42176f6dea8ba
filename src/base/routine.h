/*
 * routine.h
 *	  Calling the PL/pgSQL routines that both editions share.
 */
#ifndef SCD2_ROUTINE_H
#define SCD2_ROUTINE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* An argument or a result. */
typedef struct Typed
{
	Oid type;
	Datum value;
	bool is_null;
} Typed;

/* Calls a function of the schema scd2_engine, with at least one Typed argument. */
#define routine_call(name, ...)                                                                    \
	routine_call_with(name, (const Typed[]){__VA_ARGS__}, lengthof(((const Typed[]){__VA_ARGS__})))

extern Typed routine_call_with(const char *name, const Typed *arguments, int count);

/* For these, NULL and InvalidOid are SQL's NULL. */
extern Typed typed_json(Jsonb *json);
extern Typed typed_text(const char *text);
extern Typed typed_relation(Oid relid);
extern Typed typed_flag(bool flag);
extern Typed typed_number(int64 number);

/* The fields of a composite result. A NULL is NULL, false, InvalidOid or NIL. */
extern Jsonb *field_json(Typed row, const char *name);
extern char *field_text(Typed row, const char *name);
extern bool field_flag(Typed row, const char *name);
extern Oid field_relation(Typed row, const char *name);
extern List *field_texts(Typed row, const char *name);

#endif
