/*
 * routine.c
 *	  Calling the PL/pgSQL routines that both editions share.
 *
 * A call costs tens of microseconds, and a session's first one some milliseconds more. So it is for
 * what is rare, and not for what every merge does.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/routine.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"

/* Refusals that the routines raise read like those of the C, without a trail of calls. */
static void
rethrow_without_trail(MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	if (error->context == NULL || strstr(error->context, "scd2_engine.fail(") == NULL)
		PG_RE_THROW();
	FlushErrorState();
	error->context = NULL;
	ReThrowError(error);
}

static Typed
call(const char *name, const Typed *arguments, int count)
{
	Oid *types = palloc(count * sizeof(Oid));
	Datum *values = palloc(count * sizeof(Datum));
	char *nulls = palloc(count);
	List *parameters = NIL;
	Form_pg_attribute column;
	Typed result;
	char *sql;

	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].is_null ? 'n' : ' ';
		parameters = lappend(parameters, psprintf("$%d", i + 1));
	}
	sql = psprintf("SELECT scd2_engine.%s(%s)", name, list_text(parameters));

	SPI_connect();
	if (SPI_execute_with_args(sql, count, types, values, nulls, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
	column = TupleDescAttr(SPI_tuptable->tupdesc, 0);
	result.type = column->atttypid;
	result.value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &result.is_null);
	if (!result.is_null)
		result.value = SPI_datumTransfer(result.value, column->attbyval, column->attlen);
	SPI_finish();
	return result;
}

/*
 * The routine takes snapshots of its own. If it writes, query_see_own_writes() shows that to the
 * caller's.
 */
Typed
routine_call_with(const char *name, const Typed *arguments, int count)
{
	MemoryContext context = CurrentMemoryContext;
	Typed result = {0};

	PG_TRY();
	{
		result = call(name, arguments, count);
	}
	PG_CATCH();
	{
		rethrow_without_trail(context);
	}
	PG_END_TRY();
	return result;
}

/* An argument of type jsonb. */
Typed
typed_json(Jsonb *json)
{
	return (Typed){JSONBOID, PointerGetDatum(json), json == NULL};
}

/* An argument of type text. */
Typed
typed_text(const char *text)
{
	return (Typed){TEXTOID, text ? CStringGetTextDatum(text) : 0, text == NULL};
}

/* An argument of type regclass. */
Typed
typed_relation(Oid relid)
{
	return (Typed){REGCLASSOID, ObjectIdGetDatum(relid), !OidIsValid(relid)};
}

/* An argument of type boolean. */
Typed
typed_flag(bool flag)
{
	return (Typed){BOOLOID, BoolGetDatum(flag), false};
}

/* An argument of type bigint. */
Typed
typed_number(int64 number)
{
	return (Typed){INT8OID, Int64GetDatum(number), false};
}

/* Zero for a NULL. */
static Datum
field(Typed row, const char *name)
{
	bool is_null;
	Datum value = GetAttributeByName(DatumGetHeapTupleHeader(row.value), name, &is_null);

	return is_null ? 0 : value;
}

/* A field of type jsonb. */
Jsonb *
field_json(Typed row, const char *name)
{
	Datum value = field(row, name);

	return value ? DatumGetJsonbP(value) : NULL;
}

/* A field of type text. */
char *
field_text(Typed row, const char *name)
{
	Datum value = field(row, name);

	return value ? TextDatumGetCString(value) : NULL;
}

/* A field of type boolean. */
bool
field_flag(Typed row, const char *name)
{
	return DatumGetBool(field(row, name));
}

/* A field of type regclass. */
Oid
field_relation(Typed row, const char *name)
{
	return DatumGetObjectId(field(row, name));
}

/* A field of type text[], which must hold no NULL. */
List *
field_texts(Typed row, const char *name)
{
	Datum array = field(row, name);
	List *texts = NIL;
	Datum *values;
	int count = 0;

	if (array)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &values,
						  NULL, &count);
	for (int i = 0; i < count; i++)
		texts = lappend(texts, TextDatumGetCString(values[i]));
	return texts;
}
