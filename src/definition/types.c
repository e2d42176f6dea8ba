/*
 * types.c
 *	  Types of columns, and which of them can hold which.
 */
#include "postgres.h"

#include "base/query.h"
#include "catalog/pg_type.h"
#include "definition/types.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

static bool
is_string_type(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == NAMEOID;
}

/* The decimal digits of the largest value of an integer type, or 0 for another type. */
static int
integer_digits(Oid type)
{
	return type == INT2OID ? 5 : type == INT4OID ? 10 : type == INT8OID ? 19 : 0;
}

static int
scale_of(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
}

static int
whole_digits_of(int32 typmod)
{
	return ((typmod - VARHDRSZ) >> 16) - scale_of(typmod);
}

static bool
typmod_holds(Oid type, int32 outer, int32 inner)
{
	bool is_time =
		type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID || type == TIMETZOID;

	if (outer < 0 || outer == inner || (is_time && outer == MAX_TIMESTAMP_PRECISION))
		return true;
	if (inner < 0)
		return false;
	if (type == NUMERICOID)
		return scale_of(outer) >= scale_of(inner) &&
			   whole_digits_of(outer) >= whole_digits_of(inner);
	return outer > inner && (is_time || is_string_type(type) || type == VARBITOID);
}

/* Whether every value of the inner type is one of the outer type, without loss. */
bool
type_holds(ColumnType outer, ColumnType inner)
{
	int digits;

	outer.type = getBaseTypeAndTypmod(outer.type, &outer.typmod);
	inner.type = getBaseTypeAndTypmod(inner.type, &inner.typmod);
	if (type_is_array(outer.type) && type_is_array(inner.type))
	{
		outer.type = get_element_type(outer.type);
		inner.type = get_element_type(inner.type);
	}
	if (outer.type == inner.type)
		return typmod_holds(outer.type, outer.typmod, inner.typmod);

	digits = integer_digits(inner.type);
	switch (outer.type)
	{
		case TEXTOID:
		case VARCHAROID:
			return is_string_type(inner.type) &&
				   typmod_holds(VARCHAROID, outer.typmod, inner.typmod);
		case INT4OID:
		case INT8OID:
			return digits > 0 && digits < integer_digits(outer.type);
		case NUMERICOID:
			return digits > 0 && (outer.typmod < 0 || (scale_of(outer.typmod) >= 0 &&
													   whole_digits_of(outer.typmod) >= digits));
		case FLOAT4OID:
			return inner.type == INT2OID;
		case FLOAT8OID:
			return inner.type == INT2OID || inner.type == INT4OID || inner.type == FLOAT4OID;
		case TIMESTAMPOID:
			return inner.type == DATEOID;
		default:
			return false;
	}
}

static bool
is_text_type(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/*
 * Whether storing a value of the inner type as the outer one, if it fits, keeps it and its order.
 */
bool
type_compares_alike(ColumnType outer, ColumnType inner)
{
	Oid a = getBaseType(outer.type);
	Oid b = getBaseType(inner.type);

	return outer.collation == inner.collation &&
		   ((integer_digits(a) > 0 && integer_digits(b) > 0) ||
			(is_text_type(a) && is_text_type(b)) || (a == b && type_holds(outer, inner)));
}

/* Whether a type is smallint, integer or bigint. */
bool
is_integer_type(Oid type)
{
	return integer_digits(type) > 0;
}

/*
 * SQL for a column of the FROM item "source" that refuses a value which the type "kept" would round
 * or cut. It is NULL if that type holds every value. "part" is as in scd2_engine.exact_value_sql.
 */
char *
exact_value_sql(const char *name, ColumnType given, ColumnType kept, const char *part)
{
	bool has_snapshot = ActiveSnapshotSet();
	List *sql;

	if (type_holds(kept, given))
		return NULL;

	/* A source is opened before its run takes a snapshot, and a batch begins with none. */
	if (!has_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	sql = query_strings(psprintf("SELECT scd2_engine.exact_value_sql(%s, '%u', %d, '%u', %d, %s)",
								 quote_literal_cstr(name), given.type, given.typmod, kept.type,
								 kept.typmod, part ? quote_literal_cstr(part) : "NULL"));
	if (!has_snapshot)
		PopActiveSnapshot();
	return linitial(sql);
}
