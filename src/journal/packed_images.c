/*
 * packed_images.c
 *	  Many rows of a target in one bytea, as an undo journal keeps them.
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
 * The columns' names are kept beside it, where SQL can rename them.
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
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define HAS_BEFORE 1
#define HAS_AFTER 2

#define TAG_NULL 0
#define TAG_SAME 1	/* as before the change */
#define TAG_LONG 2	/* the length follows in four bytes */
#define TAG_SHORT 3 /* plus the length */

typedef enum Packing
{
	PACK_NUMBER,  /* passed by value */
	PACK_FIXED,	  /* bytes of a fixed length */
	PACK_VARLENA, /* its bytes */
	PACK_PADDED,  /* char(n), which loses its padding when it is widened to text */
	PACK_OUTPUT
} Packing;

typedef struct PackedColumn
{
	int position; /* in a row */
	int16 length;
	bool by_value;
	Packing packing;
	FmgrInfo output;
} PackedColumn;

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

/* Returns the type for the header. */
static Oid
init_column(PackedColumn *column, Form_pg_attribute attribute)
{
	int32 typmod = attribute->atttypmod;
	Oid type = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
	Oid output;
	bool is_varlena;

	*column =
		(PackedColumn){attribute->attnum - 1, attribute->attlen, attribute->attbyval, PACK_OUTPUT};
	getTypeOutputInfo(type, &output, &is_varlena);
	fmgr_info(output, &column->output);
	if (is_binary(type))
		column->packing = column->by_value ? PACK_NUMBER : is_varlena ? PACK_VARLENA : PACK_FIXED;
	else if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID)
		column->packing = type == BPCHAROID && typmod >= 0 ? PACK_PADDED : PACK_VARLENA;
	return is_binary(type) ? type : InvalidOid;
}

/* An empty packer for some columns of a table, in the current memory context. */
ImagePacker *
packer_create(TupleDesc desc, List *attnums, bool has_before, bool has_after)
{
	ImagePacker *packer = palloc0(sizeof(ImagePacker));
	StringInfo buffer = &packer->buffer;
	int count = packer->ncolumns = list_length(attnums);
	Datum *names = palloc(count * sizeof(Datum));

	packer->columns = palloc(count * sizeof(PackedColumn));
	packer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 images", ALLOCSET_DEFAULT_SIZES);
	pq_begintypsend(buffer);
	pq_send_ascii_string(buffer, GetDatabaseEncodingName());
	pq_sendbyte(buffer, (has_before ? HAS_BEFORE : 0) | (has_after ? HAS_AFTER : 0));
	pq_sendint16(buffer, count);
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, list_nth_int(attnums, i) - 1);

		pq_sendint32(buffer, init_column(&packer->columns[i], attribute));
		names[i] = CStringGetTextDatum(NameStr(attribute->attname));
	}
	packer->names =
		PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
	packer->header_length = buffer->len;
	return packer;
}

static pg_attribute_always_inline void
put_bytes(StringInfo buffer, const void *bytes, size_t length)
{
	if (unlikely(buffer->len + length + 8 >= (size_t) buffer->maxlen))
		enlargeStringInfo(buffer, (int) length + 8);
	if (length <= PG_UINT8_MAX - TAG_SHORT)
		pq_writeint8(buffer, TAG_SHORT + length);
	else
	{
		pq_writeint8(buffer, TAG_LONG);
		pq_writeint32(buffer, length);
	}
	memcpy(buffer->data + buffer->len, bytes, length);
	buffer->len += (int) length;
}

static pg_attribute_always_inline void
put_value(StringInfo buffer, PackedColumn *column, const RowValues *row)
{
	Datum value = row->values[column->position];

	if (row->nulls[column->position])
		appendStringInfoCharMacro(buffer, TAG_NULL);
	else if (column->packing == PACK_NUMBER)
	{
		uint64 number =
			pg_hton64((uint64) value << (BITS_PER_BYTE * (sizeof(uint64) - column->length)));

		/* A copy of a constant size is faster, so write all eight bytes and keep the first. */
		put_bytes(buffer, &number, sizeof(number));
		buffer->data[buffer->len - sizeof(number) - 1] = (char) (TAG_SHORT + column->length);
		buffer->len -= (int) sizeof(number) - column->length;
	}
	else if (column->packing == PACK_FIXED)
		put_bytes(buffer, DatumGetPointer(value), column->length);
	else if (column->packing == PACK_OUTPUT)
	{
		const char *text = OutputFunctionCall(&column->output, value);

		put_bytes(buffer, text, strlen(text));
	}
	else
	{
		struct varlena *bytes = PG_DETOAST_DATUM_PACKED(value);
		int length = (int) VARSIZE_ANY_EXHDR(bytes);

		put_bytes(buffer, VARDATA_ANY(bytes),
				  column->packing == PACK_PADDED ? bpchartruelen(VARDATA_ANY(bytes), length)
												 : length);
	}
}

static inline bool
is_same(const PackedColumn *column, const RowValues *a, const RowValues *b)
{
	int i = column->position;

	return !a->nulls[i] && !b->nulls[i] &&
		   datumIsEqual(a->values[i], b->values[i], column->by_value, column->length);
}

/* Adds a change, with the images that the packer was made for. */
void
packer_add(ImagePacker *packer, const RowValues *before, const RowValues *after)
{
	MemoryContext previous = MemoryContextSwitchTo(packer->scratch);

	for (PackedColumn *column = packer->columns; column < packer->columns + packer->ncolumns;
		 column++)
	{
		if (before != NULL)
			put_value(&packer->buffer, column, before);
		if (before != NULL && after != NULL && is_same(column, before, after))
			appendStringInfoCharMacro(&packer->buffer, TAG_SAME);
		else if (after != NULL)
			put_value(&packer->buffer, column, after);
	}
	packer->count++;
	MemoryContextSwitchTo(previous);
	MemoryContextReset(packer->scratch);
}

/* The changes so far, as a bytea that lasts until the packer is used again. */
Datum
packer_images(ImagePacker *packer)
{
	return PointerGetDatum(pq_endtypsend(&packer->buffer));
}

/* Drops the changes so far. */
void
packer_reset(ImagePacker *packer)
{
	packer->buffer.len = packer->header_length;
	packer->count = 0;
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

/* The changes in a bytea, as ImagePairs. It needs ISO dates and exact floats, as a run has them. */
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
