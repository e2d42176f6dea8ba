/*
 * query.h
 *	  Running generated SQL.
 */
#ifndef SCD2_QUERY_H
#define SCD2_QUERY_H

#include "executor/execdesc.h"
#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

/* Gets each row with all its columns deformed. It may be called in parallel mode. */
typedef void (*RowCallback)(void *arg, TupleTableSlot *slot);

/* How to read tables whose rows another extension keeps on other servers. */
typedef struct RemoteTables
{
	bool (*is_remote)(Oid relid);

	/*
	 * These surround each query that reads one, so that it can take this session's settings along.
	 */
	void (*begin_query)(void);
	void (*end_query)(void);
} RemoteTables;

extern void query_set_remote_tables(const RemoteTables *tables);
extern bool relation_is_remote(Oid relid);
extern void remote_reads_begin(bool is_remote);
extern void remote_reads_end(bool is_remote);
extern Query *query_analyze(const char *sql);
extern PlannedStmt *query_plan(Query *query, const char *sql);
extern void query_execute(PlannedStmt *plan, const char *sql, RowCallback callback, void *arg);
extern void query_run(QueryDesc *query, RowCallback callback, void *arg);
extern void query_each(const char *sql, RowCallback callback, void *arg);
extern bool query_value(const char *sql, Datum *value);
extern bool query_exists(const char *sql);
extern bool query_exists_by_index(const char *sql);
extern List *query_strings(const char *sql);
extern void query_command(const char *sql);
extern void query_command_for(const char *purpose, const char *sql);
extern char *relation_sql(Oid relid);
extern char *type_sql(Oid type, int32 typmod);
extern char *collation_sql(Oid type, Oid collation);
extern void setting_override(const char *name, const char *value);
extern void query_see_own_writes(void);
extern void query_push_snapshot(void);
extern char *value_text(Oid type, Datum value);
extern Datum row_datum(TupleDesc desc, Datum *values, bool *nulls);

#endif
