/*
 * slice_list.c
 *	  The form in which the state keeps what has been merged of each source and day.
 *
 * Later releases and the portable edition must read this:
 *
 *	{"hash": "c2", "unfollowed": 1, "trimmed_before": instant, "assumed": {"source": instant},
 *	 "placed_by": "columns and types", "top": see top_rank.c, "days": {"source": "text"}}
 *
 * A source's text is base64, without line breaks, of 51 bytes for each day, in the order of time.
 * They hold these numbers, each with its highest byte first:
 *
 *	8 bytes		first, in microseconds since 2000 on the clock of valid_from; signed
 *	5 bytes		last - first, plus 2^39 if it is stale, plus 2^38 if it is mixed
 *	4 bytes		rows
 *	4 bytes		most
 *	6 bytes		sum
 *	4 bytes		places
 *	20 bytes	lowest, four times 5
 *
 * Each day is thus 68 characters, so a run on a few days finds and replaces them without decoding
 * the others.
 */
#include "postgres.h"

#include "base/json.h"
#include "slices/slice_list.h"

#define SLICE_BYTES 51
#define SLICE_CHARS 68

#define STALE_BIT (UINT64CONST(1) << 39)
#define MIXED_BIT (UINT64CONST(1) << 38)

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

typedef struct SliceText
{
	const char *chars;
	int count; /* of slices */
} SliceText;

static uint64
take_number(const uint8 **bytes, int size)
{
	uint64 number = 0;

	while (size-- > 0)
		number = number << 8 | *(*bytes)++;
	return number;
}

static void
put_number(uint8 **bytes, int size, uint64 number)
{
	while (size-- > 0)
		*(*bytes)++ = (uint8) (number >> (8 * size));
}

static void
refuse_damage(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the record of the days that were merged is damaged"),
			errhint("Call scd2.forget, and then scd2.define again."));
}

/* It leaves the day unset. */
static Slice
decode(SliceText text, int position)
{
	const char *chars = text.chars + (size_t) position * SLICE_CHARS;
	uint8 bytes[SLICE_BYTES];
	uint8 *out = bytes;
	const uint8 *in = bytes;
	uint64 group = 0;
	uint64 span;
	Slice slice = {0};

	for (int i = 0; i < SLICE_CHARS; i++)
	{
		const char *digit = memchr(digits, chars[i], sizeof(digits) - 1);

		if (digit == NULL)
			refuse_damage();
		group = group << 6 | (uint64) (digit - digits);
		if (i % 4 == 3)
			put_number(&out, 3, group);
	}
	slice.merged.first = (Instant) take_number(&in, 8);
	if (!IS_VALID_TIMESTAMP(slice.merged.first))
		refuse_damage();
	span = take_number(&in, 5);
	slice.merged.last = slice.merged.first + (int64) (span & (MIXED_BIT - 1));
	slice.is_stale = (span & STALE_BIT) != 0;
	slice.is_mixed = (span & MIXED_BIT) != 0;
	slice.merged.rows = (int64) take_number(&in, 4);
	slice.most = (int64) take_number(&in, 4);
	slice.merged.sum = take_number(&in, 6);
	slice.merged.places = take_number(&in, 4);
	for (int i = 0; i < NWITNESSES; i++)
		slice.merged.lowest[i] = take_number(&in, 5);
	return slice;
}

/* A count that does not fit only makes its day look changed. */
static void
encode(const Slice *slice, StringInfo text)
{
	uint8 bytes[SLICE_BYTES];
	uint8 *out = bytes;

	put_number(&out, 8, slice->merged.first);
	put_number(&out, 5,
			   (slice->merged.last - slice->merged.first) | (slice->is_stale ? STALE_BIT : 0) |
				   (slice->is_mixed ? MIXED_BIT : 0));
	put_number(&out, 4, Min(slice->merged.rows, PG_UINT32_MAX));
	put_number(&out, 4, Min(slice->most, PG_UINT32_MAX));
	put_number(&out, 6, slice->merged.sum);
	put_number(&out, 4, slice->merged.places);
	for (int i = 0; i < NWITNESSES; i++)
		put_number(&out, 5, slice->merged.lowest[i]);
	for (const uint8 *in = bytes; in < out;)
	{
		uint64 group = take_number(&in, 3);

		for (int shift = 18; shift >= 0; shift -= 6)
			appendStringInfoCharMacro(text, digits[(group >> shift) & 63]);
	}
}

static SliceText
text_of(const SliceBook *book, const char *label)
{
	JsonbValue *value =
		book->days && JB_ROOT_IS_OBJECT(book->days)
			? getKeyJsonValueFromContainer(&book->days->root, label, (int) strlen(label), NULL)
			: NULL;

	if (value == NULL || value->type != jbvString)
		return (SliceText){"", 0};
	return (SliceText){value->val.string.val, value->val.string.len / SLICE_CHARS};
}

/* The position of the first slice from the start of a day on. */
static int
position_of(SliceText text, Instant start)
{
	int low = 0;

	for (int high = text.count; low < high;)
	{
		int middle = (low + high) / 2;

		if (decode(text, middle).merged.first < start)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* NULL gives an empty book. */
SliceBook
book_from_json(Jsonb *json)
{
	const char *hash = json_get_text(json, "hash");

	return (SliceBook){.has_own_hash = hash != NULL && strcmp(hash, ROW_HASH_NAME) == 0,
					   .placed_by = json_get_text(json, "placed_by"),
					   .top = json_get_object(json, "top"),
					   .unfollowed = json_get_int(json, "unfollowed", 0) != 0,
					   .trimmed_before = json_get_int(json, "trimmed_before", INSTANT_MIN),
					   .assumed = json_get_object(json, "assumed"),
					   .days = json_get_object(json, "days")};
}

/* The form in which a book is stored. */
Jsonb *
book_to_json(const SliceBook *book)
{
	StringInfo json = json_begin();

	if (book->has_own_hash)
		json_put_text(json, "hash", ROW_HASH_NAME);
	if (book->placed_by != NULL)
		json_put_text(json, "placed_by", book->placed_by);
	json_put_object(json, "top", book->top);
	if (book->unfollowed)
		json_put_int(json, "unfollowed", 1);
	if (book->trimmed_before != INSTANT_MIN)
		json_put_int(json, "trimmed_before", book->trimmed_before);
	json_put_object(json, "assumed", book->assumed);
	return json_with_object(json_end(json), "days", book->days);
}

/* A source's Slices in some whole days. */
List *
book_read(const SliceBook *book, const char *label, Calendar *days, TimeRange within)
{
	SliceText text = text_of(book, label);
	int end = position_of(text, within.end);
	List *slices = NIL;

	for (int i = position_of(text, within.start); i < end; i++)
	{
		Slice *slice = palloc(sizeof(Slice));

		*slice = decode(text, i);
		slice->merged.day = bucket_of(days, slice->merged.first);
		slice->is_stale |= !book->has_own_hash;
		if (!book->has_own_places)
		{
			slice->merged.places = 0;
			memset(slice->merged.lowest, 0, sizeof(slice->merged.lowest));
		}
		slices = lappend(slices, slice);
	}
	return slices;
}

/* The time of the newest row that has been merged from a source, or INSTANT_MIN. */
Instant
book_newest(const SliceBook *book, const char *label)
{
	SliceText text = text_of(book, label);

	return text.count > 0 ? decode(text, text.count - 1).merged.last : INSTANT_MIN;
}

/* Replaces a source's Slices in some whole days. */
void
book_write(SliceBook *book, const char *label, TimeRange within, List *slices)
{
	SliceText old = text_of(book, label);
	int end = position_of(old, within.end);
	StringInfo text = makeStringInfo();
	ListCell *cell;

	enlargeStringInfo(text, (old.count + list_length(slices)) * SLICE_CHARS);
	appendBinaryStringInfo(text, old.chars, position_of(old, within.start) * SLICE_CHARS);
	foreach(cell, slices)
		encode(lfirst(cell), text);
	appendBinaryStringInfo(text, old.chars + (size_t) end * SLICE_CHARS,
						   (old.count - end) * SLICE_CHARS);
	book->days = json_with_text(book->days, label, text->data);
}
