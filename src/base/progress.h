/*
 * progress.h
 *	  Showing a run's phase and row count to other sessions.
 */
#ifndef SCD2_PROGRESS_H
#define SCD2_PROGRESS_H

typedef struct Progress
{
	Oid target;
	const char *phase;
	int64 rows;
} Progress;

extern Progress progress_begin(Oid target);
extern void progress_phase(const char *phase);
extern void progress_report(int64 rows);
extern void progress_end(Progress outer);

static inline void
progress_count(int64 rows)
{
	if (unlikely(rows % 4096 == 0))
		progress_report(rows);
}

#endif
