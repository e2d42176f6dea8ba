/*
 * image_reader.c
 *	  Turns the text in an undo journal back into the values that a run saw.
 *
 * What some text means depends on settings, which the session or a new definition may have changed,
 * and on the labels of enums, which can be renamed. So each run stores these, and they are in force
 * again while it is read. Dates need nothing, since every order of fields reads ISO dates alike.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/json.h"
#include "base/query.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "journal/image_reader.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

typedef struct ColumnReader
{
	FmgrInfo input;
	Oid parameter;
	Jsonb *labels; /* of its enum, or its elements' enum: the OID that each had; or NULL */
	bool is_array;
} ColumnReader;

struct ImageReader
{
	const ColumnMap *map;
	int64 run_id;
	int nest;
	ColumnReader *columns;
};

/* A type, or that of its elements, below any domains. */
static Oid
scalar_type(Oid type)
{
	Oid element = get_base_element_type(type);

	return getBaseType(OidIsValid(element) ? element : type);
}

/* A restore gives out new OIDs, to the journal as to the labels. pg_upgrade keeps both. */
static char *
labels_name(Oid journal, Oid type)
{
	return psprintf("enum %u in %u", type, journal);
}

static Jsonb *
enum_labels(Oid type)
{
	CatCList *members = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	StringInfo labels = json_begin();

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_enum member = (Form_pg_enum) GETSTRUCT(&members->members[i]->tuple);

		json_put_int(labels, NameStr(member->enumlabel), member->oid);
	}
	ReleaseCatCacheList(members);
	return json_end(labels);
}

static void
put_setting(StringInfo settings, const char *name)
{
	json_put_text(settings, name, GetConfigOption(name, false, false));
}

/* What the text of a table's values depends on now, for the journal to store. */
Jsonb *
image_settings(Oid journal, TupleDesc desc)
{
	StringInfo settings = json_begin();

	put_setting(settings, "IntervalStyle");
	put_setting(settings, "search_path");
	for (int i = 0; i < desc->natts; i++)
	{
		Oid type;

		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		type = scalar_type(TupleDescAttr(desc, i)->atttypid);
		/* Only where it matters, since another server may lack the locale. */
		if (type == MONEYOID)
			put_setting(settings, "lc_monetary");
		if (type_is_enum(type))
			json_put_object(settings, labels_name(journal, type), enum_labels(type));
	}
	return json_end(settings);
}

static void
restore_setting(Jsonb *settings, const char *name)
{
	const char *value = json_get_text(settings, name);

	if (value != NULL)
		setting_override(name, value);
}

/* Puts a run's settings in force, until image_reader_end(). */
ImageReader *
image_reader_begin(const Journal *journal, const ColumnMap *map)
{
	Jsonb *settings = journal_read(journal->relid, journal->run_id, "settings");
	ImageReader *reader = palloc(sizeof(ImageReader));

	*reader = (ImageReader){map, journal->run_id, NewGUCNestLevel(),
							palloc0(map->desc->natts * sizeof(ColumnReader))};

	/* Content includes documents. The runs of 0.1.0 stored no settings, and had this style. */
	setting_override("xmloption", "content");
	setting_override("IntervalStyle", "postgres");
	restore_setting(settings, "IntervalStyle");
	restore_setting(settings, "search_path");
	restore_setting(settings, "lc_monetary");

	for (int i = 0; i < map->desc->natts; i++)
	{
		ColumnReader *column = &reader->columns[i];
		Oid type = TupleDescAttr(map->desc, i)->atttypid;
		Oid input;

		if (TupleDescAttr(map->desc, i)->attisdropped)
			continue;
		getTypeInputInfo(type, &input, &column->parameter);
		fmgr_info(input, &column->input);
		column->labels = json_get_object(settings, labels_name(journal->relid, scalar_type(type)));
		column->is_array = type_is_array_domain(type);
	}
	return reader;
}

/* Gives the settings back. */
void
image_reader_end(ImageReader *reader)
{
	AtEOXact_GUC(true, reader->nest);
}

static char *
present_label(Jsonb *labels, char *label)
{
	HeapTuple tuple = SearchSysCacheCopy1(
		ENUMOID, ObjectIdGetDatum((Oid) json_get_int(labels, label, InvalidOid)));

	return HeapTupleIsValid(tuple) ? NameStr(((Form_pg_enum) GETSTRUCT(tuple))->enumlabel) : label;
}

/* The text of an array of labels, as they are now. */
static char *
present_labels(Jsonb *labels, char *literal)
{
	ArrayType *array = DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, literal, TEXTOID, -1));
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			elements[i] =
				CStringGetTextDatum(present_label(labels, TextDatumGetCString(elements[i])));
	}
	array = construct_md_array(elements, nulls, ARR_NDIM(array), ARR_DIMS(array), ARR_LBOUND(array),
							   TEXTOID, -1, false, TYPALIGN_INT);
	return value_text(TEXTARRAYOID, PointerGetDatum(array));
}

/* Gives the error of an input function its cause and its cure. */
static void
explain_error(const ImageReader *reader, Form_pg_attribute attribute)
{
	ErrorData *error = CopyErrorData();

	FlushErrorState();
	error->detail = psprintf("Reading it as %s gives: %s.", format_type_be(attribute->atttypid),
							 error->message);
	error->message =
		psprintf("cannot undo run %lld, because column \"%s\" no longer takes a value that it had",
				 (long long) reader->run_id, NameStr(attribute->attname));
	error->hint =
		"Take back the change to the column's type until the run is undone, or correct the range with scd2.merge.";
	ReThrowError(error);
}

/* The value of a column that some text in the journal stands for. The text is NULL for NULL. */
Datum
image_reader_value(ImageReader *reader, AttrNumber attnum, char *text)
{
	Form_pg_attribute attribute = TupleDescAttr(reader->map->desc, attnum - 1);
	ColumnReader *column = &reader->columns[attnum - 1];
	MemoryContext context = CurrentMemoryContext;
	Datum value;

	PG_TRY();
	{
		char *present = column->labels == NULL || text == NULL ? text
						: column->is_array ? present_labels(column->labels, text)
										   : present_label(column->labels, text);

		value = InputFunctionCall(&column->input, present, column->parameter, attribute->atttypmod);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		MemoryContextSwitchTo(context);
		if (category == ERRCODE_DATA_EXCEPTION ||
			category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
			explain_error(reader, attribute);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return value;
}
