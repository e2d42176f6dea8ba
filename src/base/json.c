/*
 * json.c
 *	  Reading and writing flat jsonb objects.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/json.h"
#include "base/ranges.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/numeric.h"

/* Opens an object, to be filled by the json_put functions and closed by json_end(). */
StringInfo
json_begin(void)
{
	StringInfo object = makeStringInfo();

	appendStringInfoChar(object, '{');
	return object;
}

static void
json_put_raw(StringInfo object, const char *name, const char *json)
{
	if (object->len > 1)
		appendStringInfoChar(object, ',');
	escape_json(object, name);
	appendStringInfoChar(object, ':');
	appendStringInfoString(object, json);
}

/* Adds a string, or a JSON null for NULL. */
void
json_put_text(StringInfo object, const char *name, const char *value)
{
	json_put_raw(object, name, value ? "" : "null");
	if (value)
		escape_json(object, value);
}

/* Adds a number. */
void
json_put_int(StringInfo object, const char *name, int64 value)
{
	json_put_raw(object, name, psprintf(INT64_FORMAT, value));
}

/* Adds an array of numbers. */
void
json_put_ints(StringInfo object, const char *name, const int64 *values, int count)
{
	json_put_raw(object, name, "[");
	for (int i = 0; i < count; i++)
		appendStringInfo(object, "%s" INT64_FORMAT, i > 0 ? "," : "", values[i]);
	appendStringInfoChar(object, ']');
}

/* Adds an array of strings. */
void
json_put_texts(StringInfo object, const char *name, List *values)
{
	ListCell *cell;

	json_put_raw(object, name, "[");
	foreach(cell, values)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(object, ',');
		escape_json(object, lfirst(cell));
	}
	appendStringInfoChar(object, ']');
}

/* Adds a set of ranges, as an array of their bounds. */
void
json_put_ranges(StringInfo object, const char *name, const RangeSet *set)
{
	json_put_ints(object, name, (const int64 *) set->ranges, set->count * 2);
}

/* Adds any value, or nothing for NULL. */
void
json_put_object(StringInfo object, const char *name, Jsonb *value)
{
	if (value)
		json_put_raw(object, name, json_text(value));
}

/* Closes an object, and returns it. */
Jsonb *
json_end(StringInfo object)
{
	appendStringInfoChar(object, '}');
	return json_parse(object->data);
}

/* The value of some JSON text. */
Jsonb *
json_parse(const char *json)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
}

/* The JSON text of a value. */
char *
json_text(Jsonb *json)
{
	return JsonbToCString(NULL, &json->root, VARSIZE(json));
}

static JsonbValue
string_value(const char *text)
{
	return (JsonbValue){jbvString, .val.string = {(int) strlen(text), unconstify(char *, text)}};
}

static Jsonb *
with_member(Jsonb *object, const char *name, JsonbValue value)
{
	JsonbParseState *state = NULL;
	JsonbValue key = string_value(name);

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	if (object != NULL && JB_ROOT_IS_OBJECT(object))
	{
		JsonbIterator *iterator = JsonbIteratorInit(&object->root);
		JsonbIteratorToken token;
		JsonbValue old;

		while ((token = JsonbIteratorNext(&iterator, &old, true)) != WJB_DONE)
		{
			if (token == WJB_KEY || token == WJB_VALUE)
				pushJsonbValue(&state, token, &old);
		}
	}

	/* Of two members with one name, the later stays. */
	pushJsonbValue(&state, WJB_KEY, &key);
	pushJsonbValue(&state, WJB_VALUE, &value);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

/* Sets a string. */
Jsonb *
json_with_text(Jsonb *object, const char *name, const char *value)
{
	return with_member(object, name, string_value(value));
}

/* Sets an object or an array, or nothing for NULL. */
Jsonb *
json_with_object(Jsonb *object, const char *name, Jsonb *value)
{
	JsonbValue container;

	if (value == NULL)
		return object;
	JsonbToJsonbValue(value, &container);
	return with_member(object, name, container);
}

static JsonbValue *
member(Jsonb *object, const char *name, enum jbvType type)
{
	JsonbValue *value;

	if (object == NULL || !JB_ROOT_IS_OBJECT(object))
		return NULL;
	value = getKeyJsonValueFromContainer(&object->root, name, strlen(name), NULL);
	return value != NULL && value->type == type ? value : NULL;
}

/* The elements of one type in an array member. */
static List *
elements(Jsonb *object, const char *name, enum jbvType type)
{
	JsonbValue *array = member(object, name, jbvBinary);
	List *values = NIL;

	if (array == NULL || !JsonContainerIsArray(array->val.binary.data))
		return NIL;
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		JsonbValue *value = getIthJsonbValueFromContainer(array->val.binary.data, i);

		if (value->type == type)
			values = lappend(values, value);
	}
	return values;
}

static char *
as_text(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static int64
as_int(const JsonbValue *value)
{
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(value->val.numeric)));
}

/* A string member, or NULL. */
char *
json_get_text(Jsonb *object, const char *name)
{
	JsonbValue *value = member(object, name, jbvString);

	return value ? as_text(value) : NULL;
}

/* A numeric member, or "otherwise". */
int64
json_get_int(Jsonb *object, const char *name, int64 otherwise)
{
	JsonbValue *value = member(object, name, jbvNumeric);

	return value ? as_int(value) : otherwise;
}

/* The numbers in an array member. */
int64 *
json_get_ints(Jsonb *object, const char *name, int *count)
{
	List *values = elements(object, name, jbvNumeric);
	int64 *ints = palloc((list_length(values) + 1) * sizeof(int64));

	*count = list_length(values);
	for (int i = 0; i < *count; i++)
		ints[i] = as_int(list_nth(values, i));
	return ints;
}

/* The strings in an array member. */
List *
json_get_texts(Jsonb *object, const char *name)
{
	List *values = elements(object, name, jbvString);
	ListCell *cell;

	foreach(cell, values)
		lfirst(cell) = as_text(lfirst(cell));
	return values;
}

/* Reads what json_put_ranges() wrote. A missing member gives an empty set. */
RangeSet *
json_get_ranges(Jsonb *object, const char *name)
{
	RangeSet *set = ranges_empty();
	int count;
	int64 *bounds = json_get_ints(object, name, &count);

	for (int i = 0; i + 1 < count; i += 2)
		ranges_add(set, bounds[i], bounds[i + 1]);
	return set;
}

/* A member that is an object or an array, or NULL. */
Jsonb *
json_get_object(Jsonb *object, const char *name)
{
	JsonbValue *value = member(object, name, jbvBinary);

	return value ? JsonbValueToJsonb(value) : NULL;
}

/* The names of an object's members. */
List *
json_names(Jsonb *object)
{
	List *names = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;

	if (object == NULL)
		return NIL;
	iterator = JsonbIteratorInit(&object->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			names = lappend(names, as_text(&value));
	}
	return names;
}
