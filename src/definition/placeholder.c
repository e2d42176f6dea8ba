/*
 * placeholder.c
 *	  The forms that unchanged_value takes in columns of different types.
 *
 * Debezium must send a value that fits the column's type, so it derives one from the word's bytes.
 */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "catalog/pg_type.h"
#include "definition/placeholder.h"
#include "definition/types.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* The bytes of a shorter word could well be a real array of numbers. */
#define MIN_DISTINCTIVE_BYTES 4

/* The UUID of version 3 that Java makes of some bytes. */
static pg_uuid_t
name_uuid(Datum bytes)
{
	char *digest = TextDatumGetCString(DirectFunctionCall1(md5_bytea, bytes));
	pg_uuid_t uuid = *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(digest)));

	uuid.data[6] = (uuid.data[6] & 0x0f) | 0x30;
	uuid.data[8] = (uuid.data[8] & 0x3f) | 0x80;
	return uuid;
}

/* In one line, as JSON has bytes. */
static char *
base64_text(Datum bytes)
{
	Datum lines = DirectFunctionCall2(binary_encode, bytes, CStringGetTextDatum("base64"));

	return TextDatumGetCString(DirectFunctionCall3Coll(
		replace_text, C_COLLATION_OID, lines, CStringGetTextDatum("\n"), CStringGetTextDatum("")));
}

/* Works out the forms of a word. */
Placeholder *
placeholder_create(const char *word)
{
	Placeholder *placeholder = palloc0(sizeof(Placeholder));
	StringInfo quoted = makeStringInfo();
	Datum bytes;

	placeholder->word = word;
	placeholder->bytes = pg_server_to_any(word, (int) strlen(word), PG_UTF8);
	placeholder->nbytes = (int) strlen(placeholder->bytes);
	placeholder->is_distinctive = placeholder->nbytes >= MIN_DISTINCTIVE_BYTES;
	placeholder->is_debeziums = strcmp(word, "__debezium_unavailable_value") == 0;
	placeholder->strings = list_make1(pstrdup(word));
	if (!placeholder->is_distinctive)
		return placeholder;

	bytes = CStringGetTextDatum(placeholder->bytes);
	escape_json(quoted, word);
	placeholder->uuid = name_uuid(bytes);
	placeholder->hstore = psprintf("%s=>%s", quoted->data, quoted->data);
	placeholder->strings = list_make4(
		pstrdup(word), base64_text(bytes), psprintf("{%s:%s}", quoted->data, quoted->data),
		DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(&placeholder->uuid))));
	return placeholder;
}

/* An extension's type has no fixed OID, and may be in any schema. */
static bool
is_hstore(Oid type)
{
	Type tuple = typeidType(type);
	bool found = strcmp(typeTypeName(tuple), "hstore") == 0;

	ReleaseSysCache(tuple);
	return found;
}

/* How a type holds the placeholder. "scalar" gets its base type, or that of its elements. */
PlaceholderForm
placeholder_form(const Placeholder *placeholder, Oid type, Oid *scalar, bool *is_array)
{
	Oid element = get_base_element_type(type);

	*is_array = OidIsValid(element);
	*scalar = type = getBaseType(*is_array ? element : type);
	if (TypeCategory(type) == TYPCATEGORY_STRING && get_typlen(type) == -1)
		return PLACEHOLDER_STRING;
	if (type == BYTEAOID)
		return PLACEHOLDER_BYTES;
	if (type == JSONOID || type == JSONBOID)
		return PLACEHOLDER_JSON;
	if (!placeholder->is_distinctive)
		return PLACEHOLDER_NONE;
	if (is_hstore(type))
		return PLACEHOLDER_HSTORE;
	if (!*is_array)
		return PLACEHOLDER_NONE;
	if (is_integer_type(type) || type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID ||
		type == DATEOID)
		return PLACEHOLDER_NUMBERS;
	return type == UUIDOID ? PLACEHOLDER_UUID : PLACEHOLDER_NONE;
}

/* Whether a type can hold some form of a word. */
bool
placeholder_fits(const char *word, Oid type)
{
	Oid scalar;
	bool is_array;

	return placeholder_form(placeholder_create(word), type, &scalar, &is_array) != PLACEHOLDER_NONE;
}
