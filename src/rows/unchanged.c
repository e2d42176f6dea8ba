/*
 * unchanged.c
 *	  Tells whether a value of a partial column says "as before".
 */
#include "postgres.h"

#include "access/detoast.h"
#include "base/compat.h"
#include "base/json.h"
#include "rows/row.h"
#include "utils/array.h"
#include "utils/builtins.h"

static bool
bytes_match(Datum value, const char *word, bool ignores_padding)
{
	text *bytes = DatumGetTextPP(value);
	int size = (int) VARSIZE_ANY_EXHDR(bytes);

	if (ignores_padding)
		size = bpchartruelen(VARDATA_ANY(bytes), size);
	return size == (int) strlen(word) && memcmp(VARDATA_ANY(bytes), word, size) == 0;
}

/* A string is kept as an array of one, so this finds both. */
static bool
json_matches(Jsonb *json, const char *word)
{
	JsonbValue *only;

	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_COUNT(json) != 1)
		return false;
	only = getIthJsonbValueFromContainer(&json->root, 0);
	return only->type == jbvString && only->val.string.len == (int) strlen(word) &&
		   memcmp(only->val.string.val, word, strlen(word)) == 0;
}

static bool
scalar_matches(Oid type, Datum value, const char *word)
{
	if (type == JSONBOID)
		return json_matches(DatumGetJsonbP(value), word);
	if (type == JSONOID)
		return json_matches(json_parse(TextDatumGetCString(value)), word);
	return bytes_match(value, word, type == BPCHAROID);
}

static bool
array_matches(Oid element_type, Datum value, const char *word)
{
	ArrayType *array = DatumGetArrayTypeP(value);

	return ARR_NDIM(array) == 1 && ARR_DIMS(array)[0] == 1 && !array_contains_nulls(array) &&
		   scalar_matches(element_type, PointerGetDatum(ARR_DATA_PTR(array)), word);
}

/* Whether an unpacked source row leaves a column as it was. */
bool
row_says_unchanged(const ColumnMap *map, const Row *row, int position)
{
	const Column *column = &map->columns[position];
	const char *word = map->def->option[OPTION_UNCHANGED_VALUE];
	Datum value = row->values[position];

	if (!column->is_partial || word == NULL || row->nulls[position])
		return column->is_partial && word == NULL && row->nulls[position];
	if (!OidIsValid(column->word_type))
		return false;

	/* Most are short strings, which need no call to be looked at. */
	if (column->word_type == TEXTOID && !column->is_array &&
		VARATT_IS_SHORT(DatumGetPointer(value)) && !VARATT_IS_EXTERNAL(DatumGetPointer(value)))
	{
		size_t size = VARSIZE_ANY_EXHDR(DatumGetPointer(value));

		return strncmp(word, VARDATA_ANY(DatumGetPointer(value)), size) == 0 && word[size] == '\0';
	}

	/* A large value is not fetched only to be compared. JSON may spell a byte with six. */
	if (column->word_type != BPCHAROID && toast_raw_datum_size(value) > 6 * strlen(word) + 256)
		return false;
	return column->is_array ? array_matches(column->word_type, value, word)
							: scalar_matches(column->word_type, value, word);
}
