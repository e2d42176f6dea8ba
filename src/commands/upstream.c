/*
 * upstream.c
 *	  What a run takes from the targets that its source is built on.
 */
#include "postgres.h"

#include "base/routine.h"
#include "catalog/pg_class_d.h"
#include "commands/run.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

/*
 * For a job that the option prune governs. A timeline is incomplete in time that has expired in one
 * of its histories, so the job leaves that time alone, as if it had expired in its own target.
 */
void
spare_expired_upstream(Job *job)
{
	const ColumnMap *map = job->map;
	Typed limit;

	if (!map->def->strategy->has_periods || job->mode == MODE_MERGE || job->target_is_empty ||
		get_rel_relkind(map->source->parts[0].relid) != RELKIND_VIEW)
		return;
	limit = routine_call("expired_upstream", typed_json(map->def->stored));
	if (!limit.is_null)
		job->expired_before =
			Max(job->expired_before, expiry_edge(map, DatumGetTimestampTz(limit.value)));
}
