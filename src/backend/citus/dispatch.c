/*
 * dispatch.c
 *	  Sends a job to every shard of a target, and raises the first failure.
 *
 * Citus opens a new connection for each command, as the current role. So a command has a
 * transaction of its own: it sees nothing that this one has written, and would wait for ever for a
 * lock that this one holds.
 */
#include "postgres.h"

#include "backend/citus/shards.h"
#include "base/json.h"
#include "base/names.h"
#include "base/query.h"
#include "catalog/pg_inherits.h"
#include "definition/rights.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

typedef struct Command
{
	char *host;
	int port;
	char *sql;
	char *shard; /* the target's */
	int wave;
	bool succeeded;
	char *result; /* or the error's message */
} Command;

typedef struct Wave
{
	List *commands;
	int received;
} Wave;

/* Whether this transaction holds a lock of some strength on a table or on one of its partitions. */
bool
is_locked_by_me(Oid relid, LOCKMODE at_least)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		Relation relation = RelationIdGetRelation(lfirst_oid(cell));

		if (relation == NULL)
			continue;
		found |= CheckRelationLockedByMe(relation, at_least, true);
		RelationClose(relation);
	}
	return found;
}

static void
refuse_uncommitted(Oid relid)
{
	if (is_locked_by_me(relid, RowExclusiveLock))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("this transaction has changed or locked distributed table \"%s\"",
					   get_rel_name(relid)),
				errdetail("The shards work in transactions of their own, and would not see that."),
				errhint("Commit first."));
}

/* Reads Citus's catalogs as they are now, whatever the isolation level. */
static void
ask_citus(const char *sql, RowCallback callback, void *arg)
{
	Caller caller = become_role(GetUserId());

	PushActiveSnapshot(GetLatestSnapshot());
	query_each(sql, callback, arg);
	PopActiveSnapshot();
	restore_caller(caller);
}

static void
read_result(void *arg, TupleTableSlot *slot)
{
	Wave *wave = arg;
	Command *command = list_nth(wave->commands, wave->received++);

	command->succeeded = DatumGetBool(slot->tts_values[0]);
	command->result = TextDatumGetCString(slot->tts_values[1]);
}

/* Runs commands at the same time, and waits for all of them. */
static void
run_commands(List *commands)
{
	Wave wave = {commands};
	List *hosts = NIL;
	List *ports = NIL;
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, commands)
	{
		const Command *command = lfirst(cell);

		hosts = lappend(hosts, quote_literal_cstr(command->host));
		ports = lappend(ports, psprintf("%d", command->port));
		texts = lappend(texts, quote_literal_cstr(command->sql));
	}
	ask_citus(psprintf("SELECT success, result"
					   " FROM master_run_on_worker(ARRAY[%s], ARRAY[%s], ARRAY[%s], true)",
					   list_text(hosts), list_text(ports), list_text(texts)),
			  read_result, &wave);
	if (wave.received != list_length(commands))
		elog(ERROR, "got %d results for %d commands", wave.received, list_length(commands));
}

static void
read_command(void *commands, TupleTableSlot *slot)
{
	Command *command = palloc0(sizeof(Command));

	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		if (slot->tts_isnull[i])
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("a shard of the target or of its source is on no active server"),
					errhint("See citus_shards and pg_dist_node."));
	}
	command->host = TextDatumGetCString(slot->tts_values[0]);
	command->port = DatumGetInt32(slot->tts_values[1]);
	command->shard = TextDatumGetCString(slot->tts_values[2]);
	command->sql = TextDatumGetCString(slot->tts_values[3]);
	command->wave = DatumGetInt32(slot->tts_values[4]);
	*(List **) commands = lappend(*(List **) commands, command);
}

/*
 * A command for each shard, whose sql holds only the shards' names so far. They come in waves, with
 * no more for each worker than the connections that Citus allows to one query.
 */
static List *
find_shards(Oid target, List *tables)
{
	List *sources = NIL;
	List *commands = NIL;
	ListCell *cell;

	foreach(cell, tables)
		sources = lappend(sources,
						  psprintf("(SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard"
								   " WHERE logicalrelid = %u AND shardminvalue = s.shardminvalue)",
								   lfirst_oid(cell)));
	ask_citus(
		psprintf("SELECT nodename, nodeport, shard_name(logicalrelid, s.shardid),"
				 " format('%%L, %%L', shard_name(logicalrelid, s.shardid), ARRAY[%s]::text[]),"
				 " (row_number() OVER (PARTITION BY p.groupid ORDER BY s.shardid) - 1)::int"
				 " / current_setting('citus.max_adaptive_executor_pool_size')::int AS wave"
				 " FROM pg_dist_shard s LEFT JOIN pg_dist_placement p USING (shardid)"
				 " LEFT JOIN pg_dist_node n ON n.groupid = p.groupid AND isactive"
				 " AND noderole = 'primary' AND nodecluster = current_setting('citus.cluster_name')"
				 " WHERE logicalrelid = %u ORDER BY wave, s.shardid",
				 list_text(sources), target),
		read_command, &commands);
	return commands;
}

/* Takes the lock of Citus's own writes: a shard that is being moved must not be written. */
static void
hold_shards_in_place(Oid target)
{
	Caller caller = become_role(GetUserId());
	Datum ignored;

	PushActiveSnapshot(GetLatestSnapshot());
	query_value(psprintf("SELECT lock_shard_metadata(%d, array_agg(shardid ORDER BY shardid))"
						 " FROM pg_dist_shard WHERE logicalrelid = %u",
						 ShareLock, target),
				&ignored);
	PopActiveSnapshot();
	restore_caller(caller);
}

/* "error" is the shard's own account, or NULL if there is only a message from Citus. */
static void
raise_failure(Purpose purpose, const Command *command, Jsonb *error)
{
	const char *detail = json_get_text(error, "detail");
	const char *hint = json_get_text(error, "hint");

	if (purpose == PURPOSE_WRITE)
		detail = psprintf(
			"%s%sOther shards may have committed. Marks and coverage have not moved, so the same call will finish the job.",
			detail ? detail : "", detail ? "\n" : "");
	ereport(ERROR, errcode((int) json_get_int(error, "error", ERRCODE_CONNECTION_FAILURE)),
			errmsg("shard %s on %s:%d failed: %s", command->shard, command->host, command->port,
				   error ? json_get_text(error, "message") : command->result),
			detail ? errdetail("%s", detail) : 0, hint ? errhint("%s", hint) : 0);
}

static void
read_reply(Purpose purpose, const Command *command, ReplyCallback callback, void *arg)
{
	const char *newline = strchr(command->result, '\n');
	Jsonb *head;

	if (!command->succeeded || newline == NULL)
		raise_failure(purpose, command, NULL);
	else
	{
		head = json_parse(pnstrdup(command->result, newline - command->result));
		if (json_get_text(head, "message") != NULL)
			raise_failure(purpose, command, head);
		callback(arg, head, newline + 1);
	}
}

/*
 * Runs a job on every shard of its target, and hands each reply to the callback. "tallies" is for
 * drift_check_write(), and may be NULL.
 */
void
dispatch_to_shards(const Job *job, Jsonb *tallies, ReplyCallback callback, void *arg)
{
	const ColumnMap *map = job->map;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 shards", ALLOCSET_DEFAULT_SIZES);
	List *tables;
	Jsonb *json = job_for_shards(job, &tables);
	char *job_text =
		quote_literal_cstr(json_text(tallies ? json_with_object(json, "tallies", tallies) : json));
	List *commands;

	refuse_uncommitted(map->target);
	for (int part = 0; part < list_length(tables); part++)
		refuse_uncommitted(list_nth_oid(tables, part));

	if (job->purpose == PURPOSE_WRITE)
		hold_shards_in_place(map->target);
	commands = find_shards(map->target, tables);

	for (int next = 0, number = 0; next < list_length(commands); number++)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		List *wave = NIL;
		ListCell *cell;

		for (; next < list_length(commands); next++)
		{
			Command *command = list_nth(commands, next);

			if (command->wave != number)
				break;
			command->sql = psprintf("SELECT scd2_engine.run_on_shard('%s', %s, %s)",
									purpose_names[job->purpose], command->sql, job_text);
			wave = lappend(wave, command);
		}
		run_commands(wave);
		foreach(cell, wave)
			read_reply(job->purpose, lfirst(cell), callback, arg);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}

/* Runs a command on this server, and commits it. */
void
dispatch_to_coordinator(const char *sql)
{
	Command command = {.sql = pstrdup(sql)};
	List *found = NIL;

	ask_citus("SELECT coalesce(nodename, current_setting('citus.local_hostname')),"
			  " coalesce(nodeport, current_setting('port')::int), '', '', 0 FROM (SELECT) one"
			  " LEFT JOIN pg_dist_node ON groupid = 0 AND noderole = 'primary'",
			  read_command, &found);
	command.host = ((Command *) linitial(found))->host;
	command.port = ((Command *) linitial(found))->port;
	run_commands(list_make1(&command));
	if (!command.succeeded)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not change the columns of a distributed target: %s", command.result),
				errhint("Run this yourself, and call again: %s", sql));
}
