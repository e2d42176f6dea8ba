/*
 * stored_form.h
 *	  How a target stores versions: its bookkeeping columns, and what their values mean.
 *
 * The chain rules see events and half-open periods, with INSTANT_MAX as the end of an open one.
 * This module turns stored values into those and back, and says the same in SQL.
 */
#ifndef SCD2_STORED_FORM_H
#define SCD2_STORED_FORM_H

#include "access/tupdesc.h"
#include "definition/definition.h"

typedef struct MetaAttribute
{
	AttrNumber attnum; /* 0 if the column is not in use */
	Oid type;		   /* below any domain */
	int32 typmod;
	int64 numbers[2]; /* false and true, in a flag of an integer type */
} MetaAttribute;

typedef enum FlagValue
{
	FLAG_FALSE,
	FLAG_TRUE,
	FLAG_UNKNOWN
} FlagValue;

typedef struct StoredForm
{
	const Definition *def;
	MetaAttribute meta[NMETA_COLUMNS];
	Oid time_type;	   /* of valid_from and valid_to */
	Instant open_from; /* valid_to_current; any later valid_to is open too */
	int64 offset;	   /* a closed valid_to is so much before the version's end */
} StoredForm;

/* stored_form.c */
extern void refuse_missing_column(Oid target, const char *name, const char *purpose);
extern StoredForm stored_form_of(const Definition *def, Oid target);
extern Instant stored_form_round(const StoredForm *form, MetaColumn meta, Instant at);
extern Datum stored_form_end_value(const StoredForm *form, Instant until, bool *is_null);
extern Datum stored_form_text_value(const StoredForm *form, MetaColumn meta, const char *text);
extern Datum stored_form_time_value(const StoredForm *form, MetaColumn meta, Oid type, Instant at);
extern int64 stored_form_resolution(const StoredForm *form, MetaColumn meta);
extern Datum stored_form_integer_value(const StoredForm *form, MetaColumn meta, int64 number);
extern int64 stored_form_read_integer(const StoredForm *form, MetaColumn meta, Datum value);
extern const char *stored_form_flag_word(const StoredForm *form, bool flag);
extern Datum stored_form_flag_value(const StoredForm *form, MetaColumn meta, bool flag);
extern FlagValue stored_form_read_flag(const StoredForm *form, MetaColumn meta, Datum value);

/* stored_form_sql.c */
extern char *stored_form_column_sql(const StoredForm *form, MetaColumn meta, const char *alias);
extern char *stored_form_since_sql(const StoredForm *form, Instant since, const char *alias);
extern char *stored_form_open_sql(const StoredForm *form, const char *alias);
extern char *stored_form_shift_sql(const StoredForm *form, const char *value, int64 shift);
extern char *stored_form_end_sql(const StoredForm *form, const char *alias);
extern char *stored_form_ends_after_sql(const StoredForm *form, const char *instant,
										const char *alias);
extern char *stored_form_flag_literal(const StoredForm *form, MetaColumn meta, bool flag);
extern char *stored_form_flag_is_sql(const StoredForm *form, MetaColumn meta, bool flag,
									 const char *alias);
extern char *stored_form_marker_sql(const StoredForm *form, const char *alias);
extern char *stored_form_own_instant_sql(const StoredForm *form, Oid target);
extern char *stored_form_event_sql(const StoredForm *form, Oid target, const char *alias);

/*
 * The period of a stored row, from its valid_from and valid_to. One without a valid_from is valid
 * for no time.
 */
static inline TimeRange
stored_form_read_period(const StoredForm *form, const Datum *times, const bool *nulls)
{
	Instant until;

	if (nulls[0])
		return (TimeRange){INSTANT_MIN, INSTANT_MIN};
	until = nulls[1] ? INSTANT_MAX : instant_from_datum(form->time_type, times[1]);
	if (until >= form->open_from)
		until = INSTANT_MAX;
	else if (form->offset != 0)
		until = instant_add(until, form->offset);
	return (TimeRange){instant_from_datum(form->time_type, times[0]), until};
}

#endif
