/*
 * compat.h
 *	  Every difference between the supported server versions.
 */
#ifndef SCD2_COMPAT_H
#define SCD2_COMPAT_H

#include "access/genam.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/acl.h"

#if PG_VERSION_NUM < 150001
#error "scd2 needs PostgreSQL 15.1 or later"
#endif

/* Packed rows count on times being passed by value. */
#if SIZEOF_VOID_P < 8
#error "scd2 needs a 64-bit platform"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define compat_attrmap_by_name(from, to) build_attrmap_by_name(from, to, false)
#define compat_range_serialize(type, lower, upper) range_serialize(type, lower, upper, false, NULL)
#else
#define compat_attrmap_by_name(from, to) build_attrmap_by_name(from, to)
#define compat_range_serialize(type, lower, upper) range_serialize(type, lower, upper, false)
#define member_can_set_role(member, role) is_member_of_role(member, role)
#endif

#if PG_VERSION_NUM >= 180000
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#define compat_index_beginscan(table, index, snapshot, nkeys)                                      \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#define compat_is_virtual(attribute) ((attribute)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define compat_has_period(constraint) ((constraint)->conperiod)
#else
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define compat_index_beginscan(table, index, snapshot, nkeys)                                      \
	index_beginscan(table, index, snapshot, nkeys, 0)
#define compat_is_virtual(attribute) ((void) (attribute), false)
#define compat_has_period(constraint) ((void) (constraint), false)
#endif

static inline void
compat_insert_index_tuples(ResultRelInfo *info, TupleTableSlot *slot, EState *estate,
						   bool only_summarizing)
{
#if PG_VERSION_NUM >= 160000
	list_free(ExecInsertIndexTuples(info, slot, estate, false, false, NULL, NIL, only_summarizing));
#else
	list_free(ExecInsertIndexTuples(info, slot, estate, false, false, NULL, NIL));
#endif
}

static inline void
compat_reindex(Oid index, char persistence)
{
	ReindexParams params = {0};

#if PG_VERSION_NUM >= 170000
	reindex_index(NULL, index, false, persistence, &params);
#else
	reindex_index(index, false, persistence, &params);
#endif
}

/* Updates a row, waiting for other writers, and makes the index entries that it needs. */
static inline TM_Result
compat_update_row(ResultRelInfo *info, ItemPointer tid, TupleTableSlot *slot, EState *estate)
{
	TM_FailureData failure;
	LockTupleMode mode;
	TM_Result result;
#if PG_VERSION_NUM >= 160000
	TU_UpdateIndexes indexes;
#else
	bool indexes;
#endif

	result =
		table_tuple_update(info->ri_RelationDesc, tid, slot, estate->es_output_cid,
						   estate->es_snapshot, InvalidSnapshot, true, &failure, &mode, &indexes);
	if (result != TM_Ok || info->ri_NumIndices == 0)
		return result;
#if PG_VERSION_NUM >= 160000
	if (indexes != TU_None)
		compat_insert_index_tuples(info, slot, estate, indexes == TU_Summarizing);
#else
	if (indexes)
		compat_insert_index_tuples(info, slot, estate, false);
#endif
	return result;
}

#endif
