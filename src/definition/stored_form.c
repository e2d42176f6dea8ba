/*
 * stored_form.c
 *	  Finds a target's bookkeeping columns, and converts their values.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "definition/stored_form.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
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
			return type == BOOLOID || is_text;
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
		[META_IS_DELETED] = "boolean or text",
		[META_IS_CURRENT] = "boolean or text",
		[META_SCD_ID] = "text or uuid",
		[META_UPDATED_AT] = "timestamptz, timestamp or date"};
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

/* The form of a locked target. A bookkeeping column that is missing or unfit is an error. */
StoredForm
stored_form_of(const Definition *def, Oid target)
{
	const char *current = def->option[OPTION_VALID_TO_CURRENT];
	StoredForm form = {.def = def, .open_from = INSTANT_MAX};

	/* The column of META_SOURCE is filled like one of the source's own. */
	for (MetaColumn meta = 0; meta < NMETA_COLUMNS; meta++)
	{
		if (def->meta[meta] != NULL && meta != META_SOURCE)
			find_meta_column(&form, target, meta);
	}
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
	return instant_to_datum(form->time_type, Min(until, form->open_from));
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

/* The value of is_current or is_deleted. */
Datum
stored_form_flag_value(const StoredForm *form, MetaColumn meta, bool flag)
{
	if (form->meta[meta].type == BOOLOID)
		return BoolGetDatum(flag);
	return stored_form_text_value(form, meta, flag ? "True" : "False");
}

/* Takes off the blanks with which char(n) pads a word. */
static char *
trim_in_place(char *word)
{
	word[bpchartruelen(word, (int) strlen(word))] = '\0';
	return word + strspn(word, " ");
}

/* What a value of is_current or is_deleted that is not NULL says. */
FlagValue
stored_form_read_flag(const StoredForm *form, MetaColumn meta, Datum value)
{
	char *word;
	bool flag;
	bool is_known;

	if (form->meta[meta].type == BOOLOID)
		return DatumGetBool(value) ? FLAG_TRUE : FLAG_FALSE;
	word = TextDatumGetCString(value);
	is_known = parse_bool(trim_in_place(word), &flag);
	pfree(word);
	return !is_known ? FLAG_UNKNOWN : flag ? FLAG_TRUE : FLAG_FALSE;
}

/* The digits after the second that a bookkeeping time keeps. */
static int
precision_of(const StoredForm *form, MetaColumn meta)
{
	return form->meta[meta].typmod < 0 ? MAX_TIMESTAMP_PRECISION : form->meta[meta].typmod;
}

/* Refuses columns that cannot hold all that a run would write to them. */
void
stored_form_vet(const StoredForm *form, Oid target)
{
	if (precision_of(form, META_VALID_TO) < precision_of(form, META_VALID_FROM))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of target \"%s\" is coarser than \"%s\"",
					   form->def->meta[META_VALID_TO], get_rel_name(target),
					   form->def->meta[META_VALID_FROM]),
				errdetail("Ends would be rounded, and versions would overlap."),
				errhint("Give valid_to the precision of valid_from with ALTER TABLE."));
}
