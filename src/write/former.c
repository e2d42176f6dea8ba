/*
 * former.c
 *	  Turns versions into rows of the target, bookkeeping columns included.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "write/former.h"

Former *
former_create(const Layout *layout)
{
	Former *former = palloc0(sizeof(Former));

	former->layout = layout;
	former->stored = stored_open(layout);
	former->values = palloc0(layout->desc->natts * sizeof(Datum));
	former->nulls = palloc(layout->desc->natts * sizeof(bool));
	for (Role role = 0; role < NROLES; role++)
		former->fills[role] = layout->role[role].attnum != InvalidAttrNumber;
	if (former->fills[ROLE_SCD_ID])
		former->ids = ids_create(layout);
	return former;
}

void
former_destroy(Former *former)
{
	stored_close(former->stored);
}

/* Starts from a stored row, or from NULLs if there is none. */
void
form_stored(Former *former, const Row *stored)
{
	ItemPointerData tid;

	if (stored == NULL)
	{
		memset(former->nulls, true, former->layout->desc->natts);
		return;
	}
	tid = stored->item->tid;
	stored_fetch(former->stored, stored->item->table, &tid, former->values, former->nulls);
}

static inline void
set_role(Former *former, Role role, Datum value)
{
	int position = former->layout->role[role].attnum - 1;

	former->values[position] = value;
	former->nulls[position] = false;
}

static void
set_text(Former *former, Role role, char *text)
{
	const RoleColumn *column = &former->layout->role[role];
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->type, &input, &parameter);
	set_role(former, role, OidInputFunctionCall(input, text, parameter, column->typmod));
}

static inline void
set_flag(Former *former, Role role, bool flag)
{
	if (!former->fills[role])
		return;
	if (former->layout->role[role].type == BOOLOID)
		set_role(former, role, BoolGetDatum(flag));
	else
		set_text(former, role, flag ? "True" : "False");
}

/* Sets the columns that change when a version is closed or reopened. */
void
form_end(Former *former, Instant until)
{
	const Layout *layout = former->layout;
	Instant at = Min(until, layout->open_from);

	if (former->fills[ROLE_VALID_TO])
	{
		set_role(former, ROLE_VALID_TO, instant_to_datum(layout->calendar->type, at));
		former->nulls[layout->role[ROLE_VALID_TO].attnum - 1] =
			until == INSTANT_MAX && layout->def->option[OPTION_VALID_TO_CURRENT] == NULL;
	}
	set_flag(former, ROLE_IS_CURRENT, until == INSTANT_MAX);
}

/* A version that begins at as_of still records the source's own time, as in dbt. */
static void
set_updated_at(Former *former, const Version *version)
{
	const Layout *layout = former->layout;
	Oid type = layout->calendar->type;
	Oid role_type = layout->role[ROLE_UPDATED_AT].type;
	Instant at = version->from;
	int column = layout->updated_column;

	if (column >= 0 && !version->is_marker && !version->row->nulls[column])
	{
		type = getBaseType(layout->columns[column].type.type);
		at = instant_from_datum(type, version->row->values[column]);
	}
	at = layout_round(layout, ROLE_UPDATED_AT,
					  instant_convert(at, type, role_type, layout->def->zone));
	set_role(former, ROLE_UPDATED_AT, instant_to_datum(role_type, at));
}

/*
 * dbt derives a marker's id from that of the version that it ends. That suits current state only:
 * in a replay the id must not depend on what was stored before.
 */
static char *
version_id(Former *former, const Version *version)
{
	const Layout *layout = former->layout;
	const RoleColumn *column = &layout->role[ROLE_SCD_ID];

	if (version->is_marker && reads_current_state(layout->def) && version->row != version->stored &&
		item_is_stored(version->row->item))
	{
		form_stored(former, version->row);
		if (!former->nulls[column->attnum - 1])
			return id_of_marker(former->ids,
								value_text(column->type, former->values[column->attnum - 1]),
								version->from);
	}
	return id_of_version(former->ids, version->row, version->from);
}

static void
set_columns(Former *former, const Version *version)
{
	const Layout *layout = former->layout;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		const Column *column = &layout->columns[i];
		Row *row = column->kind == COLUMN_DEPARTED && version->kept ? version->kept : version->row;

		if (column->attnum == InvalidAttrNumber)
			continue;
		row_unpack(layout, row);
		/* The stored datum may be a TOAST pointer, which an update can reuse. */
		if (version->stored != NULL &&
			row_same_bytes(layout, row, row_unpack(layout, version->stored), i))
			continue;
		/* This NULL has met no cast, and a dump of it might not restore. */
		if (column->kind == COLUMN_DEPARTED && row->nulls[i] &&
			get_typtype(column->type.type) == TYPTYPE_DOMAIN)
			domain_check(0, true, column->type.type, NULL, NULL);
		former->values[column->attnum - 1] = row->values[i];
		former->nulls[column->attnum - 1] = row->nulls[i];
	}
}

/* The row as it is after the version's change. A new one has NULL in the target's own columns. */
void
form_version(Former *former, const Version *version)
{
	bool is_rewritten = version->change == CHANGE_INSERT || version->change == CHANGE_REPLACE;
	char *id = is_rewritten && former->fills[ROLE_SCD_ID] ? version_id(former, version) : NULL;

	form_stored(former, version->stored);
	if (version->change != CHANGE_NONE)
		form_end(former, version->until);
	if (!is_rewritten)
		return;

	set_columns(former, version);
	if (former->fills[ROLE_VALID_FROM])
		set_role(former, ROLE_VALID_FROM,
				 instant_to_datum(former->layout->calendar->type, version->from));
	set_flag(former, ROLE_IS_DELETED, version->is_marker);
	if (former->fills[ROLE_UPDATED_AT])
		set_updated_at(former, version);
	if (id != NULL)
		set_text(former, ROLE_SCD_ID, id);
}
