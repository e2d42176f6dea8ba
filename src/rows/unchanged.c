/*
 * unchanged.c
 *	  Tells whether a value of a partial column says "as before".
 */
#include "postgres.h"

#include "access/detoast.h"
#include "base/compat.h"
#include "base/json.h"
#include "base/query.h"
#include "rows/row.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#define JAVA_OBJECT "java.lang.Object@"

/* For a varchar, Airbyte prints Debezium's marker object: its class, and a hash that varies. */
static bool
is_java_object(const char *string, size_t size)
{
	size_t start = strlen(JAVA_OBJECT);

	if (size <= start || size > start + 8 || memcmp(string, JAVA_OBJECT, start) != 0)
		return false;
	for (size_t i = start; i < size; i++)
	{
		if (strchr("0123456789abcdef", string[i]) == NULL)
			return false;
	}
	return true;
}

/* Nearly all differ in their first byte. */
static inline bool
string_equals(const char *string, size_t size, const char *other)
{
	for (size_t i = 0; i < size; i++)
	{
		if (other[i] != string[i] || other[i] == '\0')
			return false;
	}
	return other[size] == '\0';
}

static inline bool
string_matches(const Placeholder *placeholder, const char *string, size_t size)
{
	ListCell *cell;

	foreach(cell, placeholder->strings)
	{
		if (string_equals(string, size, lfirst(cell)))
			return true;
	}
	return placeholder->is_debeziums && is_java_object(string, size);
}

/* Java's bytes are signed. */
static int
byte_at(const Placeholder *placeholder, int position)
{
	return (int8) placeholder->bytes[position];
}

static bool
number_equals(Oid type, Datum value, int number)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value) == number;
		case INT4OID:
			return DatumGetInt32(value) == number;
		case INT8OID:
			return DatumGetInt64(value) == number;
		case FLOAT4OID:
			return DatumGetFloat4(value) == (float4) number;
		case FLOAT8OID:
			return DatumGetFloat8(value) == number;
		case DATEOID:
			return DatumGetDateADT(value) == number + UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE;
		default:
			return DatumGetBool(
				DirectFunctionCall2(numeric_eq, value, NumericGetDatum(int64_to_numeric(number))));
	}
}

static bool
json_has_bytes(const Placeholder *placeholder, Jsonb *json)
{
	for (int i = 0; i < placeholder->nbytes; i++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(&json->root, i);

		if (element->type != jbvNumeric ||
			!number_equals(NUMERICOID, NumericGetDatum(element->val.numeric),
						   byte_at(placeholder, i)))
			return false;
	}
	return true;
}

static bool
json_matches(const Placeholder *placeholder, Jsonb *json)
{
	const char *word = placeholder->word;
	int count = (int) JB_ROOT_COUNT(json);
	JsonbValue *only;

	if (count != 1)
		return placeholder->is_distinctive && JB_ROOT_IS_ARRAY(json) &&
			   count == placeholder->nbytes && json_has_bytes(placeholder, json);
	if (JB_ROOT_IS_OBJECT(json))
	{
		only = getKeyJsonValueFromContainer(&json->root, word, (int) strlen(word), NULL);
		return placeholder->is_distinctive && only != NULL && only->type == jbvString &&
			   string_equals(only->val.string.val, only->val.string.len, word);
	}

	/* A string is kept as an array of one, so this finds both. */
	only = getIthJsonbValueFromContainer(&json->root, 0);
	return only->type == jbvString &&
		   string_matches(placeholder, only->val.string.val, only->val.string.len);
}

/* The type json accepts a zero and half a surrogate pair, on which parsing would fail. */
static bool
json_text_matches(const Placeholder *placeholder, const char *json)
{
	return strstr(json, "\\u0000") == NULL && strstr(json, "\\ud") == NULL &&
		   strstr(json, "\\uD") == NULL && json_matches(placeholder, json_parse(json));
}

static bool
scalar_matches(const Placeholder *placeholder, const Column *column, Datum value)
{
	Oid type = column->scalar_type;
	text *bytes;
	int size;

	if (type == JSONBOID)
		return json_matches(placeholder, DatumGetJsonbP(value));
	if (type == JSONOID)
		return json_text_matches(placeholder, TextDatumGetCString(value));
	if (column->placeholder_form == PLACEHOLDER_UUID)
		return memcmp(DatumGetUUIDP(value)->data, placeholder->uuid.data, UUID_LEN) == 0;
	if (column->placeholder_form == PLACEHOLDER_HSTORE)
		return strcmp(value_text(type, value), placeholder->hstore) == 0;

	bytes = DatumGetTextPP(value);
	size = (int) VARSIZE_ANY_EXHDR(bytes);
	if (column->placeholder_form == PLACEHOLDER_BYTES)
		return size == placeholder->nbytes &&
			   memcmp(VARDATA_ANY(bytes), placeholder->bytes, size) == 0;
	if (type == BPCHAROID)
		size = bpchartruelen(VARDATA_ANY(bytes), size);
	return string_matches(placeholder, VARDATA_ANY(bytes), size);
}

static bool
array_has_bytes(const Placeholder *placeholder, Oid type, ArrayType *array)
{
	int16 length;
	bool by_value;
	char align;
	Datum *elements;
	int count;

	get_typlenbyvalalign(type, &length, &by_value, &align);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, align, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		if (!number_equals(type, elements[i], byte_at(placeholder, i)))
			return false;
	}
	return true;
}

static bool
array_matches(const Placeholder *placeholder, const Column *column, ArrayType *array)
{
	if (ARR_NDIM(array) != 1 || array_contains_nulls(array))
		return false;
	if (column->placeholder_form == PLACEHOLDER_NUMBERS)
		return ARR_DIMS(array)[0] == placeholder->nbytes &&
			   array_has_bytes(placeholder, column->scalar_type, array);
	return ARR_DIMS(array)[0] == 1 &&
		   scalar_matches(placeholder, column, PointerGetDatum(ARR_DATA_PTR(array)));
}

/* Whether an unpacked source row leaves a column as it was. */
bool
row_says_unchanged(const ColumnMap *map, const Row *row, int position)
{
	const Column *column = &map->columns[position];
	const Placeholder *placeholder = map->placeholder;
	Datum value = row->values[position];

	if (!column->is_partial || placeholder == NULL || row->nulls[position])
		return column->is_partial && placeholder == NULL && row->nulls[position];
	if (column->placeholder_form == PLACEHOLDER_NONE)
		return false;

	/* Most are short strings, which need no call to be looked at. */
	if (column->scalar_type == TEXTOID && !column->is_array &&
		VARATT_IS_SHORT(DatumGetPointer(value)) && !VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return string_matches(placeholder, VARDATA_ANY(DatumGetPointer(value)),
							  VARSIZE_ANY_EXHDR(DatumGetPointer(value)));

	/*
	 * A large value is not fetched only to be compared. No form takes more than 16 bytes for one.
	 */
	if (column->scalar_type != BPCHAROID &&
		toast_raw_datum_size(value) > (Size) placeholder->nbytes * 16 + 256)
		return false;
	return column->is_array ? array_matches(placeholder, column, DatumGetArrayTypeP(value))
							: scalar_matches(placeholder, column, value);
}
