/*
 * packed_images.c
 *	  Reads the rows that release 0.2.0 packed into a bytea, for sql/journal/earlier_journals.sql.
 *
 * A dump may be restored on another machine, in another encoding, and with other OIDs for the
 * user's types. So numbers, times, uuid and bytea are in the binary form of the wire protocol,
 * strings are their bytes, and only other types go through their output functions.
 *
 *	header	the encoding's name and a zero byte; a byte of HAS_ flags; the number of columns in two
 *			bytes; for each column, in four, the OID of its type if that is binary, or else 0
 *	change	for each column its value before, then after, as far as the flags say
 *	value	a tag, then the bytes
 *
 * The columns' names are kept beside it.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/json.h"
#include "base/query.h"
#include "catalog/pg_type.h"
#include "journal/packed_images.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#define HAS_BEFORE 1
#define HAS_AFTER 2

#define TAG_NULL 0
#define TAG_SAME 1	/* as before the change */
#define TAG_LONG 2	/* the length follows in four bytes */
#define TAG_SHORT 3 /* plus the length */

static bool
is_binary(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
		case BYTEAOID:
			return true;
		default:
			return false;
	}
}

static void
refuse_damage(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("packed rows of an undo journal are damaged"),
			errhint("The journal was changed from outside. Correct the range with scd2.merge."));
}

static const char *
get_bytes(StringInfo input, int length)
{
	if (length < 0 || length > input->len - input->cursor)
		refuse_damage();
	return pq_getmsgbytes(input, length);
}

static uint32
get_number(StringInfo input, int length)
{
	const uint8 *bytes = (const uint8 *) get_bytes(input, length);
	uint32 number = 0;

	for (int i = 0; i < length; i++)
		number = number << BITS_PER_BYTE | bytes[i];
	return number;
}

static char *
binary_text(Oid type, const char *bytes, int length)
{
	StringInfoData message;
	Oid receive;
	Oid parameter;
	Datum value;

	initStringInfo(&message);
	appendBinaryStringInfo(&message, bytes, length);
	getTypeBinaryInputInfo(type, &receive, &parameter);
	value = OidReceiveFunctionCall(receive, &message, parameter, -1);

	/* These digits give the same real, and also what a column widened to double precision holds. */
	if (type == FLOAT4OID)
		return float8out_internal(DatumGetFloat4(value));
	return value_text(type, value);
}

/* The text of the next value, or NULL. */
static char *
get_value(StringInfo input, Oid type, int encoding, char *before)
{
	int tag = (int) get_number(input, 1);
	int length = tag == TAG_LONG ? (int) get_number(input, 4) : tag - TAG_SHORT;
	char *text;

	if (tag == TAG_NULL || tag == TAG_SAME)
		return tag == TAG_SAME ? before : NULL;
	if (OidIsValid(type))
		return binary_text(type, get_bytes(input, length), length);
	text = pnstrdup(get_bytes(input, length), length);
	return pg_any_to_server(text, (int) strlen(text), encoding);
}

/*
 * After a rename, a name may stand twice: for the old column, and for the one that a run had added
 * meanwhile. Of equal members jsonb keeps the last, so the NULLs go first.
 */
static Jsonb *
text_image(char **names, char **texts, int count)
{
	StringInfo image = json_begin();

	for (int i = 0; i < 2 * count; i++)
	{
		if ((texts[i % count] == NULL) == (i < count))
			json_put_text(image, names[i % count], texts[i % count]);
	}
	return json_end(image);
}

static char **
column_names(ArrayType *array, int expected)
{
	Datum *elements;
	bool *nulls;
	char **names;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
	if (count == 0 || count != expected || array_contains_nulls(array))
		refuse_damage();
	names = palloc(count * sizeof(char *));
	for (int i = 0; i < count; i++)
		names[i] = TextDatumGetCString(elements[i]);
	return names;
}

/* The changes in a bytea, as ImagePairs. It needs ISO dates and exact floats. */
List *
images_unpack(ArrayType *name_array, bytea *images)
{
	StringInfoData input = {VARDATA_ANY(images), (int) VARSIZE_ANY_EXHDR(images)};
	int encoding =
		pg_valid_server_encoding(get_bytes(&input, (int) strnlen(input.data, input.len) + 1));
	uint32 flags = get_number(&input, 1);
	int count = (int) get_number(&input, 2);
	char **names = column_names(name_array, count);
	Oid *types = palloc(count * sizeof(Oid));
	char **before = palloc0(count * sizeof(char *));
	char **after = palloc0(count * sizeof(char *));
	List *pairs = NIL;

	if (encoding < 0 || (flags & (HAS_BEFORE | HAS_AFTER)) == 0)
		refuse_damage();
	for (int i = 0; i < count; i++)
	{
		types[i] = get_number(&input, 4);
		if (OidIsValid(types[i]) && !is_binary(types[i]))
			refuse_damage();
	}
	while (input.cursor < input.len)
	{
		ImagePair *pair = palloc(sizeof(ImagePair));

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
		{
			if (flags & HAS_BEFORE)
				before[i] = get_value(&input, types[i], encoding, NULL);
			if (flags & HAS_AFTER)
				after[i] = get_value(&input, types[i], encoding, before[i]);
		}
		pair->before = flags & HAS_BEFORE ? text_image(names, before, count) : NULL;
		pair->after = flags & HAS_AFTER ? text_image(names, after, count) : NULL;
		pairs = lappend(pairs, pair);
	}
	return pairs;
}
