/*
 * types.h
 *	  Types of columns, and which of them can hold which.
 */
#ifndef SCD2_TYPES_H
#define SCD2_TYPES_H

typedef struct ColumnType
{
	Oid type;
	int32 typmod;
	Oid collation;
} ColumnType;

extern bool type_holds(ColumnType outer, ColumnType inner);
extern bool type_compares_alike(ColumnType outer, ColumnType inner);
extern bool is_integer_type(Oid type);
extern char *exact_value_sql(const char *name, ColumnType given, ColumnType kept, const char *part);

#endif
