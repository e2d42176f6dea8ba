/*
 * progress.c
 *	  Showing a run's phase and row count to other sessions.
 *
 * The server's progress slots serve only its own commands, and shared memory would need
 * shared_preload_libraries. So a run borrows its application_name in pg_stat_activity, which the
 * view scd2.progress takes apart. The setting itself does not change.
 */
#include "postgres.h"

#include "base/progress.h"
#include "utils/backend_status.h"
#include "utils/guc.h"

static Progress current = {InvalidOid, "", 0};

/*
 * Begins to show a run. It returns what was shown before, since a trigger can start one run inside
 * another, and the caller must hand that to progress_end(), on errors too.
 */
Progress
progress_begin(Oid target)
{
	Progress outer = current;

	current.target = target;
	progress_phase("starting");
	return outer;
}

/* Shows a new phase, with a count of zero. The text must stay valid. */
void
progress_phase(const char *phase)
{
	current.phase = phase;
	progress_report(0);
}

/* Shows the row count of the present phase. Outside a run it does nothing. */
void
progress_report(int64 rows)
{
	char text[NAMEDATALEN];

	current.rows = rows;
	if (!OidIsValid(current.target))
		return;
	snprintf(text, sizeof(text), "scd2 %u: %s, " INT64_FORMAT " rows", current.target,
			 current.phase, rows);
	pgstat_report_appname(text);
}

/* Shows again what progress_begin() replaced. */
void
progress_end(Progress outer)
{
	current = outer;
	if (OidIsValid(outer.target))
		progress_report(outer.rows);
	else
		pgstat_report_appname(application_name ? application_name : "");
}
