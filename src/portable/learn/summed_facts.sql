-- The survey of a run that has summed up its rows by day. The sums often have all that it asks, which saves a scan.

-- A query for the type "facts" of one source, over the days in $1; NULL if they cannot tell. They know no keys and no
-- load times, nor which of a day's rows lie in the ranges. Rows without a proper time are in none of them, but a
-- catch-up has dealt with those, and no bounded range has any.
CREATE FUNCTION scd2_engine.summed_facts_sql(
    job scd2_engine.job, days scd2_engine.day[], part int, lists_dumps boolean
) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan     scd2_engine.plan := job.plan;
    instants text := 'NULL::text';
BEGIN
    IF days IS NULL OR plan.is_filtered OR job.options ? 'loaded_at'
       OR NOT (job.is_empty OR (job.survey).null_pattern = '0')
       OR NOT plan.ranges <@ (job.comparison).surveyed
       OR NOT (plan.is_catch_up OR isfinite(lower(plan.ranges)) AND isfinite(upper(plan.ranges))) IS TRUE
       OR EXISTS (SELECT FROM unnest(days) d, tsrange((d.found).first, (d.found).last, '[]') times
                  WHERE d.part = summed_facts_sql.part AND (d.found).rows > 0 AND times && plan.ranges
                    AND (NOT times <@ plan.ranges OR lists_dumps AND (d.found).first < (d.found).last)) THEN
        RETURN NULL;
    END IF;
    IF lists_dumps THEN
        instants := format($sql$
            CASE WHEN count(*) = count(DISTINCT (scd2_engine.bucket(first, %L, %L)).starts)
                 THEN array_agg(first%s ORDER BY first)::text END$sql$,
            job.time_type, job.grain,
            scd2_engine.only_if(job.time_type = 'timestamptz'::regtype, $sql$ AT TIME ZONE 'UTC'$sql$));
    END IF;
    RETURN format($sql$
        SELECT 0, sum(rows)::bigint, sum(rows)::bigint, %s, min(first), max(last), NULL::timestamp, NULL::timestamp
        FROM (SELECT (d.found).* FROM unnest($1) d WHERE d.part = %s) found
        WHERE rows > 0 AND first <@ %L::tsmultirange$sql$, instants, part, plan.ranges);
END $$;
