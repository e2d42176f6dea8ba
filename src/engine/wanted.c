/*
 * wanted.c
 *	  The keys whose chains need another pass over the source.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "definition/names.h"
#include "engine/wanted.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "util/query.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"

/* Up to this many bytes of keys are spelled out to the planner. */
#define MAX_LISTED_BYTES (256 * 1024)

struct WantedKeys
{
	const Layout *layout;
	Tuplestorestate *store;
	TupleTableSlot *slot;
	int64 bytes;
};

WantedKeys *
wanted_create(const Layout *layout)
{
	WantedKeys *wanted = palloc0(sizeof(WantedKeys));
	TupleDesc desc = CreateTemplateTupleDesc(layout->nkeys);

	for (int i = 0; i < layout->nkeys; i++)
		TupleDescInitEntry(desc, i + 1, NULL, layout->columns[i].type.type, -1, 0);
	wanted->layout = layout;
	wanted->store = tuplestore_begin_heap(false, false, work_mem);
	wanted->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	return wanted;
}

void
wanted_add(WantedKeys *wanted, const PackedKey *key)
{
	TupleTableSlot *slot = wanted->slot;

	unpack_key(wanted->layout, key, slot->tts_values, slot->tts_isnull);
	tuplestore_putvalues(wanted->store, slot->tts_tupleDescriptor, slot->tts_values,
						 slot->tts_isnull);
	wanted->bytes += (int64) PACKED_KEY_SIZE(key->size);
}

int64
wanted_count(const WantedKeys *wanted)
{
	return tuplestore_tuple_count(wanted->store);
}

/* The key's equality on a source column, or NULL where SQL might resolve it differently. */
static char *
equality_sql(const Layout *layout, const Column *column)
{
	ColumnType type = layout->source->types[name_position(layout->source->names, column->name)];
	HeapTuple tuple;
	Form_pg_operator equal;
	char *sql = NULL;

	if (type.type != column->type.type || type.typmod != column->type.typmod ||
		type.collation != column->type.collation || get_typtype(type.type) != TYPTYPE_BASE ||
		!OidIsValid(get_array_type(type.type)))
		return NULL;

	tuple = SearchSysCache1(
		OPEROID, ObjectIdGetDatum(lookup_type_cache(type.type, TYPECACHE_EQ_OPR)->eq_opr));
	if (!HeapTupleIsValid(tuple))
		return NULL;
	equal = (Form_pg_operator) GETSTRUCT(tuple);
	if (!IsPolymorphicType(equal->oprleft))
		sql = psprintf("%s OPERATOR(%s.%s)", column->source_sql,
					   quote_identifier(get_namespace_name(equal->oprnamespace)),
					   NameStr(equal->oprname));
	ReleaseSysCache(tuple);
	return sql;
}

/*
 * Adds the keys to a grouper. If they are few, returns a condition that their source rows meet,
 * which lets an index on the source's key find them.
 */
char *
wanted_hand_over(WantedKeys *wanted, Grouper *grouper)
{
	const Layout *layout = wanted->layout;
	TupleTableSlot *slot = wanted->slot;
	ArrayBuildState **lists = palloc0(layout->nkeys * sizeof(ArrayBuildState *));
	bool *has_null = palloc0(layout->nkeys * sizeof(bool));
	bool is_short = wanted->bytes <= MAX_LISTED_BYTES;
	StringInfo sql = makeStringInfo();

	while (tuplestore_gettupleslot(wanted->store, true, false, slot))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		grouper_add(grouper, slot->tts_values, slot->tts_isnull, &(PackedRow){.kind = ITEM_WANTED});
		for (int i = 0; i < layout->nkeys && is_short; i++)
		{
			has_null[i] |= slot->tts_isnull[i];
			if (!slot->tts_isnull[i])
				lists[i] = accumArrayResult(lists[i], slot->tts_values[i], false,
											layout->columns[i].type.type, CurrentMemoryContext);
		}
	}

	appendStringInfoString(sql, "true");
	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = &layout->columns[i];
		char *equality = lists[i] ? equality_sql(layout, column) : NULL;
		Oid type = get_array_type(column->type.type);

		if (equality != NULL)
			appendStringInfo(sql, " AND (%s ANY (%s::%s) OR %s)", equality,
							 quote_literal_cstr(
								 value_text(type, makeArrayResult(lists[i], CurrentMemoryContext))),
							 type_sql(type, -1),
							 has_null[i] ? psprintf("%s IS NULL", column->source_sql) : "false");
	}
	return sql->data;
}

void
wanted_destroy(WantedKeys *wanted)
{
	ExecDropSingleTupleTableSlot(wanted->slot);
	tuplestore_end(wanted->store);
}
