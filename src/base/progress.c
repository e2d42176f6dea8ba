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

static Oid current_target = InvalidOid;
static const char *current_phase = "";

/* The caller must reach progress_end() on errors too. */
void
progress_begin(Oid target)
{
	current_target = target;
	progress_phase("starting");
}

/* Shows a new phase, with a count of zero. The text must stay valid. */
void
progress_phase(const char *phase)
{
	current_phase = phase;
	progress_report(0);
}

/* Shows the row count of the present phase. Outside a run it does nothing. */
void
progress_report(int64 rows)
{
	char text[NAMEDATALEN];

	if (!OidIsValid(current_target))
		return;
	snprintf(text, sizeof(text), "scd2 %u: %s, " INT64_FORMAT " rows", current_target,
			 current_phase, rows);
	pgstat_report_appname(text);
}

/* Shows again what progress_begin() replaced. */
void
progress_end(void)
{
	current_target = InvalidOid;
	pgstat_report_appname(application_name ? application_name : "");
}
