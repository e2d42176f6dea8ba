/*
 * stored_form.h
 *	  How a target stores versions: its bookkeeping columns, and what their values mean.
 *
 * The chain rules see events and half-open periods, with INSTANT_MAX as the end of an open one.
 *This module turns stored values into those and back, and says the same in SQL.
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
} StoredForm;

/* stored_form.c */
extern void refuse_missing_column(Oid target, const char *name, const char *purpose);
extern StoredForm stored_form_of(const Definition *def, Oid target);
extern Instant stored_form_round(const StoredForm *form, MetaColumn meta, Instant at);
extern Datum stored_form_end_value(const StoredForm *form, Instant until, bool *is_null);
extern Datum stored_form_text_value(const StoredForm *form, MetaColumn meta, const char *text);
extern Datum stored_form_flag_value(const StoredForm *form, MetaColumn meta, bool flag);
extern FlagValue stored_form_read_flag(const StoredForm *form, MetaColumn meta, Datum value);
extern void stored_form_vet(const StoredForm *form, Oid target);

/* stored_form_sql.c */
extern char *stored_form_column_sql(const StoredForm *form, MetaColumn meta, const char *alias);
extern char *stored_form_since_sql(const StoredForm *form, Instant since, const char *alias);
extern char *stored_form_open_sql(const StoredForm *form, const char *alias);
extern char *stored_form_end_sql(const StoredForm *form, const char *alias);
extern char *stored_form_ends_after_sql(const StoredForm *form, const char *instant,
										const char *alias);
extern char *stored_form_marker_sql(const StoredForm *form, const char *alias);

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
	return (TimeRange){instant_from_datum(form->time_type, times[0]),
					   until >= form->open_from ? INSTANT_MAX : until};
}

#endif
