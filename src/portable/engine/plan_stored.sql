-- Which stored rows of a key matter: those that begin in the run's time and their neighbours, or all. Also how to find them.
CREATE FUNCTION scd2_engine.plan_stored(INOUT job scd2_engine.job, starts timestamp, is_whole boolean, is_wide boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_current boolean := (job.vars -> 'current')::boolean;
    valid_to   text := job.vars ->> 'valid_to_column';
    ends       timestamp := CASE WHEN upper(job.ranges) < job.horizon AND NOT is_wide THEN upper(job.ranges) ELSE 'infinity' END;
    recent     text := CASE WHEN is_whole OR is_current OR NOT isfinite(starts) THEN 'true' ELSE format('(%1$s IS NULL OR %1$s >= %2$s)', valid_to,
        scd2_engine.instant_sql(least(starts - coalesce((job.options ->> 'valid_to_offset')::interval, '0'), job.open_from), job.time_type)) END;
    is_split   boolean := (SELECT relkind = 'p' FROM pg_class WHERE oid = job.target);
    index      regclass := CASE WHEN NOT (job.is_empty OR (job.vars -> 'all_keys')::boolean) THEN scd2_engine.find_index(job) END;
    patterns   int[] := CASE WHEN index IS NULL THEN '{}' ELSE job.null_patterns[:16] END;
BEGIN
    job.vars := job.vars || jsonb_build_object(
        'window_start', scd2_engine.instant_sql(starts, job.time_type), 'window_end', scd2_engine.instant_sql(ends, job.time_type),
        'has_start', NOT is_whole AND (isfinite(starts) OR isfinite(ends)), 'has_end', NOT is_whole AND isfinite(ends), 'null_patterns', format('%L::int[]', patterns),
        'within', scd2_engine.ranges_sql(job.vars ->> 'valid_from', job.time_type, scd2_engine.span(starts, ends)),
        'is_unique', (SELECT indnullsnotdistinct AND indnkeyatts = cardinality(job.key) + 1 FROM pg_index WHERE indexrelid = index),
        'scanned', CASE WHEN job.is_empty THEN 'false' WHEN is_split THEN recent ELSE format('(%s OR %s IS NULL)', recent, job.vars ->> 'valid_from') END,
        'stored_row', scd2_engine.render(job, $sql${columns|@stored AS @}, {stored_form}{old_roles:, @stored AS @}
            , CASE WHEN NOT {is_marker} THEN {event_at}::{clock} END AS event_at -- if holds_events$sql$));
    job.vars := job.vars || jsonb_build_object('probes', (
        SELECT coalesce(string_agg(scd2_engine.render(job, scd2_engine.stage_probe(), jsonb_build_object('pattern', pattern, 'match', (
            SELECT string_agg(CASE WHEN pattern & (1 << i::int - 1) = 0 THEN format('%s %s k.%s', stored, equal, alias) ELSE stored || ' IS NULL' END, ' AND ')
                   || CASE WHEN is_split THEN ' AND ' || recent ELSE '' END
            FROM unnest(job.slots[:cardinality(job.key)]) WITH ORDINALITY s (alias, name, source, stored, type, plain, equal, unchanged, groups, i)))), ''), '')
        FROM unnest(patterns) pattern));
END $$;
