/*
 * backend.h
 *	  Where the passes of a run take place.
 *
 * A command asks for its target's backend once, and from then on only calls through it.
 */
#ifndef SCD2_BACKEND_H
#define SCD2_BACKEND_H

#include "engine/engine.h"
#include "nodes/execnodes.h"
#include "storage/lockdefs.h"
#include "write/writer.h"

typedef struct Backend
{
	/* The lock that a run holds on the target in this server. */
	LOCKMODE write_lock;

	/*
	 * These are NULL if the rows are written in the caller's transaction. Otherwise the first
	 * refuses a call that could expect a rollback, and the second commits an ALTER TABLE before the
	 * run.
	 */
	void (*check_transaction)(Oid target);
	void (*alter_apart)(Oid target, const char *command);

	/* Refuses "what", which needs direct access to all the rows, if there is none. */
	void (*require_local)(Oid target, const char *what);

	bool (*is_empty)(const ColumnMap *map);

	/* Runs the engine, checks the guards and writes. "journal" may be NULL. */
	WriteCounts (*write)(const Job *job, const Journal *journal, Outcome *outcome);

	/*
	 * Finds the outcome that "write" would have, and writes nothing. NULL if an error after the
	 * write still takes it back.
	 */
	JobCounter rehearse;

	/* Does what listing_fill() does. */
	void (*list)(const Job *job, ReturnSetInfo *result);
} Backend;

extern const Backend local_backend;

extern void backends_init(void);
extern const Backend *backend_of(Oid target);
extern void backend_run_without_target(const Job *job, const ChainSink *sink, Outcome *outcome);
extern void backend_place_target(Oid target, const Source *source);
extern void backend_check_tables(const Definition *def, const Source *source, Oid target);

#endif
