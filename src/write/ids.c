/*
 * ids.c
 *	  The values of scd_id.
 *
 * dbt takes the md5 of the key's parts and the time, joined by "|", with NULL as ''. So does this,
 * except for keys whose joined text another key might share: a part that is '', or that holds the
 * separator. Those get an encoding of their own.
 */
#include "postgres.h"

#include "common/md5.h"
#include "definition/names.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "util/query.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "write/former.h"

#define MD5_TEXT_SIZE 33

typedef struct IdMaker
{
	const Layout *layout;
	ExprContext *context;
	List *parts;	   /* an ExprState for each column of the key, as text */
	ExprState *joined; /* for scd_id_key, or NULL */
	List *separators;
	bool *is_free_text; /* for each part, whether it can hold a separator by chance */
} IdMaker;

static bool
find_separators(Node *node, void *separators)
{
	const Const *constant = (const Const *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Const) && !constant->constisnull &&
		(constant->consttype == TEXTOID || constant->consttype == UNKNOWNOID))
	{
		char *text = value_text(constant->consttype, constant->constvalue);

		if (text[0] != '\0')
			*(List **) separators = lappend(*(List **) separators, text);
	}
	return expression_tree_walker(node, find_separators, separators);
}

static Expr *
text_expression(const Layout *layout, const char *sql)
{
	Query *query =
		query_analyze(psprintf("SELECT %s::pg_catalog.text FROM %s", sql, layout_key_from(layout)));

	if (query->hasSubLinks)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("scd_id_key cannot have a subquery"),
				errhint("Give an expression over the key's columns."));
	return linitial_node(TargetEntry, query->targetList)->expr;
}

IdMaker *
ids_create(const Layout *layout)
{
	const char *option = layout->def->option[OPTION_SCD_ID_KEY];
	IdMaker *ids = palloc0(sizeof(IdMaker));
	EState *estate = CreateExecutorState();
	TupleDesc desc = CreateTemplateTupleDesc(layout->nkeys);

	ids->layout = layout;
	ids->separators = list_make1("|");
	ids->is_free_text = palloc(layout->nkeys * sizeof(bool));
	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = &layout->columns[i];
		char category;
		bool is_preferred;

		TupleDescInitEntry(desc, i + 1, NULL, column->type.type, column->type.typmod, 0);
		ids->parts = lappend(ids->parts,
							 ExecPrepareExpr(text_expression(layout, column->stored_sql), estate));
		get_type_category_preferred(column->type.type, &category, &is_preferred);
		ids->is_free_text[i] = layout->nkeys > 1 && category != TYPCATEGORY_NUMERIC &&
							   category != TYPCATEGORY_DATETIME &&
							   getBaseType(column->type.type) != UUIDOID;
	}
	if (option != NULL)
	{
		Expr *joined = text_expression(layout, fragment_analyze_key("scd_id_key", option,
																	layout_key_from(layout),
																	layout_key_names(layout))
												   ->sql);

		find_separators((Node *) joined, &ids->separators);
		ids->joined = ExecPrepareExpr(joined, estate);
	}

	ids->context = CreateStandaloneExprContext();
	ids->context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	return ids;
}

static char *
evaluate(IdMaker *ids, ExprState *expression)
{
	bool is_null;
	Datum value = ExecEvalExpr(expression, ids->context, &is_null);

	return is_null ? NULL : TextDatumGetCString(value);
}

static bool
is_ambiguous(const IdMaker *ids, int position, const char *part)
{
	ListCell *cell;

	foreach(cell, ids->separators)
	{
		if (ids->is_free_text[position] && strstr(part, lfirst(cell)) != NULL)
			return true;
	}
	return part[0] == '\0';
}

static char *
hash_with_time(const IdMaker *ids, const char *prefix, Instant at)
{
	char *text = psprintf("%s|%s", prefix, instant_text(ids->layout->calendar->type, at));
	char *id = palloc(MD5_TEXT_SIZE);
	const char *error;

	if (!pg_md5_hash(text, strlen(text), id, &error))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not compute scd_id: %s", error));
	return id;
}

char *
id_of_version(IdMaker *ids, Row *row, Instant from)
{
	const Layout *layout = ids->layout;
	TupleTableSlot *slot = ExecClearTuple(ids->context->ecxt_scantuple);
	StringInfo plain = makeStringInfo();
	StringInfo exact = makeStringInfo();
	bool ambiguous = false;
	char *joined;

	unpack_key(layout, row->key, slot->tts_values, slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
	for (int i = 0; i < layout->nkeys; i++)
	{
		char *part = evaluate(ids, list_nth(ids->parts, i));

		appendStringInfo(plain, "%s%s", i > 0 ? "|" : "", part ? part : "");
		appendStringInfo(exact, "|%d|%s", part ? (int) strlen(part) : -1, part ? part : "");
		ambiguous |= part != NULL && is_ambiguous(ids, i, part);
	}

	joined = ids->joined ? evaluate(ids, ids->joined) : plain->data;
	return hash_with_time(ids, ambiguous || joined == NULL ? exact->data : joined, from);
}

char *
id_of_marker(IdMaker *ids, const char *previous, Instant from)
{
	return hash_with_time(ids, previous, from);
}
