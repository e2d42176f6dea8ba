/*
 * run_methods.h
 *	  What differs between strategies before and after the chains are computed.
 *
 * There are three ways to run, which the strategies share: on ranges of a source that keeps its
 * past, on the present, and on a whole source of periods. capture.c has its own.
 */
#ifndef SCD2_RUN_METHODS_H
#define SCD2_RUN_METHODS_H

#include "job/job.h"
#include "state/state.h"

/* The arguments of scd2.merge. Instants are as the caller wrote them, or NULL. */
typedef struct Request
{
	const char *range_start;
	const char *range_end;
	const char *key_filter;
	const char *as_of;
	bool prune;
	bool prune_is_given; /* otherwise the option of that name decides */
	bool full_refresh;
	bool force;

	const TimeRange *range; /* in place of the bounds: on the map's clock, and on bucket edges */
} Request;

typedef struct RunMethods
{
	/*
	 * For runs that use their source up: readies it before one that writes, as the target's owner.
	 * It may change the definition. NULL for the others.
	 */
	void (*prepare)(Oid target);

	/*
	 * Refuses the arguments that do not apply, and sets the job's ranges, merged_until and as_of.
	 * On an audit's evidence, "audited" is the job to repeat; otherwise it is NULL.
	 */
	void (*plan)(Job *job, const Request *request, State *state, const Job *audited);

	/* The expired time whose source rows may still supply values. May be NULL, for none. */
	TimeRange (*recalled_time)(const Job *job);

	/* Whether a job can erase stored versions, rather than only end them. */
	bool (*replaces_past)(const Job *job);

	/* Where the source starts, for SourceExtent. May be NULL, if its start says nothing. */
	Instant (*source_start)(const ColumnMap *map);

	/* Refuses a job that would misread its source, even a first or a forced one. May be NULL. */
	void (*vet_source)(const Job *job, const Outcome *outcome);

	/* Refuses a job whose outcome suggests that the source has lost rows. */
	void (*check_losses)(const Job *job, const Outcome *outcome);

	/* False if check_losses is sure to pass on a target that has rows, whatever the outcome. */
	bool (*may_refuse_losses)(const Job *job);

	/* Notes in the state how far a job that has been written got. May be NULL. */
	void (*advance)(State *state, const Job *job, const Outcome *outcome);

	/* What a job was about, as the start of a NOTICE. */
	char *(*describe)(const Job *job);

	/* The hint for a call that needs a range of the past, or NULL if there can be one. */
	const char *no_replay_hint;
} RunMethods;

extern const RunMethods range_runs;
extern const RunMethods present_runs;
extern const RunMethods whole_runs;

/* arguments.c */
extern void refuse_argument(const char *message, const char *hint);
extern void refuse_replay(const Definition *def, const char *what);
extern void refuse_as_of(const Definition *def, const Request *request, const char *hint);
extern void plan_all_time(Job *job, const Request *request);
extern TimeRange plan_bounds(Calendar *calendar, const char *range_start, const char *range_end);
extern char *describe_ranges(const Job *job);

/* losses.c */
extern SourceExtent job_extent(const Job *job);
extern bool source_may_be_short(const Job *job);
extern void check_lost_events(const Job *job, const Outcome *outcome);
extern void check_whole_source(const Job *job, const Outcome *outcome);

#endif
