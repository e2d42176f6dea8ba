/*
 * team.h
 *	  The processes that make a job's first pass together. For this directory only.
 *
 * The members are the workers and, under parallel_leader_participation, the leader. Each runs the
 * ordinary engine with a Share:
 *
 *	source, target --> partial scans --> queues, by key --> grouper --> chains --> a file
 *	                   (scans.c)         (exchange.c)                              (chain_file.c)
 *
 * When parallel mode has ended, the leader merges the files by key into the job's sink. So the sink
 * gets what one process would have given it. A sink that may be called in parallel mode need not
 * wait: the workers send their chains through queues (chain_queue.c), and go on while it writes.
 */
#ifndef SCD2_TEAM_H
#define SCD2_TEAM_H

#include "access/parallel.h"
#include "base/release.h"
#include "engine/engine.h"
#include "rows/grouper.h"
#include "storage/buffile.h"
#include "storage/condition_variable.h"
#include "storage/sharedfileset.h"
#include "utils/dsa.h"

/* In the table of contents. The nodes of plans use small numbers, and the server the highest. */
#define TOC_CHAIN_QUEUES UINT64CONST(0x5CD2000000000000)
#define TOC_BRIEF UINT64CONST(0x5CD2000000000001)
#define TOC_JOB UINT64CONST(0x5CD2000000000002)
#define TOC_QUEUES UINT64CONST(0x5CD2000000000003)
#define TOC_TARGET_SCAN UINT64CONST(0x5CD2000000000004)
#define TOC_AREA UINT64CONST(0x5CD2000000000005)
#define TOC_BOARD UINT64CONST(0x5CD2000000000006)

/* What the leader tells the workers, in shared memory. */
typedef struct Brief
{
	int places;		  /* for members, of which some stay empty if workers are scarce */
	int first_worker; /* its place: 1 if the leader is a member */
	bool has_sink;
	bool in_key_order;
	dsm_handle files; /* a SharedFileSet, which outlasts the parallel context */

	pg_atomic_uint32 members; /* 0 until the workers have been launched */
	ConditionVariable launched;
} Brief;

/* A partial plan for each part of the source. */
typedef struct Scans
{
	int workers;
	List *sql;	   /* Strings */
	List *plans;   /* PlannedStmts */
	List *queries; /* QueryDescs, once they have been started */
	dsa_area *area;
	size_t board_size; /* in the leader: see sieve_board_size() */
} Scans;

typedef struct Member
{
	Share share;
	const Job *job;
	int place;
	shm_toc *toc;
	Scans *scans;
	struct Exchange *exchange;
	BufFile *output;
	shm_mq_handle *queue; /* in place of that */
	StringInfoData item;  /* on its way there */
	StringInfoData repacked;
} Member;

/* scans.c */
extern Scans *scans_plan(const Job *job);
extern void scans_estimate(Scans *scans, const Job *job, ParallelContext *context);
extern void scans_initialize(Scans *scans, const Job *job, ParallelContext *context);
extern void scans_attach(Scans *scans, dsm_segment *segment, shm_toc *toc);
extern void scans_end(Scans *scans);
extern void scans_read_source(Share *share, Grouper *grouper, int part, const char *sql,
							  RowCallback callback, void *arg);
extern TableScanDesc scans_begin_target(Share *share, Relation target);

/* exchange.c */
extern bool exchange_is_possible(const ColumnMap *map);
extern void exchange_estimate(ParallelContext *context, int places);
extern void exchange_initialize(ParallelContext *context, int places);
extern void exchange_attach(Member *member, dsm_segment *segment, int places);
extern void exchange_route(Share *share, Grouper *grouper, const Datum *values, const bool *nulls,
						   const PackedRow *header);
extern List *exchange_meet(Share *share, Grouper *grouper, const void *note, size_t size);
extern void exchange_wait(void);

/* chain_queue.c */
extern void chain_queues_estimate(ParallelContext *context);
extern shm_mq_handle **chain_queues_create(ParallelContext *context);
extern shm_mq_handle *chain_queue_attach(dsm_segment *segment, shm_toc *toc);
extern void chain_queue_write(shm_mq_handle *queue, const void *data, size_t size);
extern void chain_queue_read(shm_mq_handle *queue, void *place, size_t size);

/* chain_file.c */
typedef struct ChainMerge ChainMerge;

extern BufFile *chain_file_create(SharedFileSet *files, int place);
extern void chain_file_put_chain(void *arg, const Chain *chain);
extern void chain_file_put_key(Share *share, const PackedKey *key, TimeRange needed);
extern void chain_file_close(Member *member, const Outcome *outcome);
extern ChainMerge *chain_merge_begin(const Job *job, const ChainSink *sink, Outcome *outcome,
									 DeferredKeys *deferred);
extern void chain_merge_add_file(ChainMerge *merge, SharedFileSet *files, int place);
extern void chain_merge_add_queue(ChainMerge *merge, shm_mq_handle *queue);
extern void chain_merge_put(void *arg, const Chain *chain);
extern void chain_merge_drain(ChainMerge *merge);

/* member.c */
extern StringInfo job_pack(const Job *job, const Scans *scans);
extern void member_run(const Job *job, Scans *scans, int place, dsm_segment *segment, shm_toc *toc,
					   SharedFileSet *files, ChainMerge *merge);
extern PGDLLEXPORT void SCD2_WORKER_MAIN(dsm_segment *segment, shm_toc *toc);

#endif
