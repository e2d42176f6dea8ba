/*
 * stored_form.c
 *	  Finds a target's bookkeeping columns, and converts their values.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "definition/stored_form.h"
#include "definition/types.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

/* Raises the error for a target that lacks a column. */
void
refuse_missing_column(Oid target, const char *name, const char *purpose)
{
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		errmsg("target \"%s\" has no column \"%s\" for %s", get_rel_name(target), name, purpose),
		errhint("Add the column, or call scd2.define with the names that the target has."));
}

static bool
meta_accepts(const StoredForm *form, MetaColumn meta, Oid type)
{
	bool is_text = type == TEXTOID || type == VARCHAROID || type == BPCHAROID;

	switch (meta)
	{
		case META_VALID_TO:
			return type == form->meta[META_VALID_FROM].type;
		case META_IS_DELETED:
		case META_IS_CURRENT:
			return type == BOOLOID || is_text || is_integer_type(type);
		case META_VERSION_NUMBER:
			return is_integer_type(type);
		case META_SCD_ID:
			return type == UUIDOID || is_text;
		default:
			return is_time_type(type);
	}
}

static void
find_meta_column(StoredForm *form, Oid target, MetaColumn meta)
{
	static const char *const accepted[NMETA_COLUMNS] = {
		[META_VALID_FROM] = "timestamptz, timestamp or date",
		[META_VALID_TO] = "that of valid_from",
		[META_IS_DELETED] = "boolean, text or an integer",
		[META_IS_CURRENT] = "boolean, text or an integer",
		[META_SCD_ID] = "text or uuid",
		[META_UPDATED_AT] = "timestamptz, timestamp or date",
		[META_VERSION_NUMBER] = "an integer",
		[META_WRITTEN_AT] = "timestamptz, timestamp or date"};
	const char *name = form->def->meta[meta];
	MetaAttribute *column = &form->meta[meta];
	Oid collation;

	column->attnum = get_attnum(target, name);
	if (column->attnum <= 0 || get_attgenerated(target, column->attnum))
		refuse_missing_column(target, name, meta_names[meta]);
	get_atttypetypmodcoll(target, column->attnum, &column->type, &column->typmod, &collation);
	column->type = getBaseTypeAndTypmod(column->type, &column->typmod);
	if (!meta_accepts(form, meta, column->type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of target \"%s\" is of type %s", name, get_rel_name(target),
					   format_type_be(column->type)),
				errhint("The type of %s must be %s.", meta_names[meta], accepted[meta]));
}

/* An integer flag holds 1 and 0, unless flag_values gives other integers. */
static void
flag_choose_numbers(const Definition *def, MetaAttribute *column)
{
	bool are_given = def->flag_words[0] != NULL;

	for (int flag = 0; flag < 2 && are_given; flag++)
	{
		char *end;

		column->numbers[flag] = strtoi64(def->flag_words[flag], &end, 10);
		are_given = *end == '\0';
	}
	for (int flag = 0; flag < 2 && !are_given; flag++)
		column->numbers[flag] = flag;
}

/* The form of a locked target. A bookkeeping column that is missing or unfit is an error. */
StoredForm
stored_form_of(const Definition *def, Oid target)
{
	const char *current = def->option[OPTION_VALID_TO_CURRENT];
	StoredForm form = {.def = def, .open_from = INSTANT_MAX, .offset = def->valid_to_offset};

	/* The column of META_SOURCE is filled like one of the source's own. */
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		if (def->meta[meta] != NULL && meta != META_SOURCE)
			find_meta_column(&form, target, meta);
	}
	flag_choose_numbers(def, &form.meta[META_IS_DELETED]);
	flag_choose_numbers(def, &form.meta[META_IS_CURRENT]);
	form.time_type = form.meta[META_VALID_FROM].type;
	if (current != NULL)
		form.open_from = stored_form_round(
			&form, META_VALID_TO,
			instant_parse(current, form.time_type, def->zone, "valid_to_current"));
	return form;
}

/* An instant as a bookkeeping column would store it. */
Instant
stored_form_round(const StoredForm *form, MetaColumn meta, Instant at)
{
	const MetaAttribute *column = &form->meta[meta];

	Assert(is_time_type(column->type));
	if (column->type == DATEOID)
		return instant_from_datum(DATEOID, instant_to_datum(DATEOID, at));
	return DatumGetTimestamp(
		DirectFunctionCall2(timestamp_scale, TimestampGetDatum(at), Int32GetDatum(column->typmod)));
}

/* The valid_to of a version that lasts until an instant. */
Datum
stored_form_end_value(const StoredForm *form, Instant until, bool *is_null)
{
	*is_null = until == INSTANT_MAX && form->def->option[OPTION_VALID_TO_CURRENT] == NULL;
	return instant_to_datum(form->time_type, until == INSTANT_MAX
												 ? form->open_from
												 : instant_add(until, -form->offset));
}

/* A bookkeeping column's value for some text. */
Datum
stored_form_text_value(const StoredForm *form, MetaColumn meta, const char *text)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(form->meta[meta].type, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, text), parameter,
								form->meta[meta].typmod);
}

/* An instant as the value of a bookkeeping time. It is given on the clock of "type". */
Datum
stored_form_time_value(const StoredForm *form, MetaColumn meta, Oid type, Instant at)
{
	Oid own_type = form->meta[meta].type;

	return instant_to_datum(
		own_type,
		stored_form_round(form, meta, instant_convert(at, type, own_type, form->def->zone)));
}

/* The smallest step of a bookkeeping time, in microseconds. */
int64
stored_form_resolution(const StoredForm *form, MetaColumn meta)
{
	const MetaAttribute *column = &form->meta[meta];
	int64 step = 1;

	if (column->type == DATEOID)
		return USECS_PER_DAY;
	for (int digits = column->typmod; digits >= 0 && digits < MAX_TIMESTAMP_PRECISION; digits++)
		step *= 10;
	return step;
}

/* The value of a bookkeeping column of an integer type. One that does not fit is an error. */
Datum
stored_form_integer_value(const StoredForm *form, MetaColumn meta, int64 number)
{
	Oid type = form->meta[meta].type;

	if (type == INT8OID)
		return Int64GetDatum(number);
	return DirectFunctionCall1(type == INT4OID ? int84 : int82, Int64GetDatum(number));
}

/* The opposite. */
int64
stored_form_read_integer(const StoredForm *form, MetaColumn meta, Datum value)
{
	Oid type = form->meta[meta].type;

	return type == INT8OID	 ? DatumGetInt64(value)
		   : type == INT4OID ? DatumGetInt32(value)
							 : DatumGetInt16(value);
}

/* How a flag of a text type says true or false. */
const char *
stored_form_flag_word(const StoredForm *form, bool flag)
{
	if (form->def->flag_words[flag] != NULL)
		return form->def->flag_words[flag];
	return flag ? "True" : "False";
}

/* The value of is_current or is_deleted. */
Datum
stored_form_flag_value(const StoredForm *form, MetaColumn meta, bool flag)
{
	if (form->meta[meta].type == BOOLOID)
		return BoolGetDatum(flag);
	if (is_integer_type(form->meta[meta].type))
		return stored_form_integer_value(form, meta, form->meta[meta].numbers[flag]);
	return stored_form_text_value(form, meta, stored_form_flag_word(form, flag));
}

static inline FlagValue
flag_of(bool is_true, bool is_false)
{
	return is_true ? FLAG_TRUE : is_false ? FLAG_FALSE : FLAG_UNKNOWN;
}

/* Without flag_values, any word that a boolean would take is understood. */
static FlagValue
read_word(const Definition *def, char *word)
{
	bool flag;

	word[bpchartruelen(word, (int) strlen(word))] = '\0';
	if (def->flag_words[0] != NULL)
		return flag_of(strcmp(word, def->flag_words[true]) == 0,
					   strcmp(word, def->flag_words[false]) == 0);
	return parse_bool(word + strspn(word, " "), &flag) ? flag_of(flag, true) : FLAG_UNKNOWN;
}

/* What a value of is_current or is_deleted that is not NULL says. */
FlagValue
stored_form_read_flag(const StoredForm *form, MetaColumn meta, Datum value)
{
	const MetaAttribute *column = &form->meta[meta];
	FlagValue flag;
	char *word;

	if (column->type == BOOLOID)
		return flag_of(DatumGetBool(value), true);
	if (is_integer_type(column->type))
	{
		int64 number = stored_form_read_integer(form, meta, value);

		return flag_of(number == column->numbers[true], number == column->numbers[false]);
	}
	word = TextDatumGetCString(value);
	flag = read_word(form->def, word);
	pfree(word);
	return flag;
}
