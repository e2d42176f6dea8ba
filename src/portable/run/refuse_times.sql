-- Refuses a source row that meets a condition and whose time is NULL, infinite or not before valid_to_current.
CREATE FUNCTION scd2_engine.refuse_times(job scd2_engine.job, condition text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE scd2_engine.render(job, $sql$
        SELECT CASE WHEN isfinite(at) THEN scd2_engine.refuse_late({key_text}, at::text, {open_from}::{time_type}::text)
                    ELSE scd2_engine.fail(CASE WHEN at IS NULL THEN 'null_value_not_allowed' ELSE 'datetime_field_overflow' END,
                        format('updated_at (%s) is %s in a source row of key %s', $1, coalesce(at::text, 'null'), {key_text}),
                        'Correct the row, or leave it out with a view or a source_query.') END
        FROM (SELECT {keys|@source AS @}, {time} AS at FROM {source}
              WHERE {condition} AND {source_filter} AND ({time} > '-infinity' AND {time} < {limit}) IS NOT TRUE LIMIT 1) r$sql$,
        jsonb_build_object('condition', condition, 'limit', CASE WHEN (job.vars -> 'current')::boolean THEN '''infinity''' ELSE job.vars ->> 'open_from' END))
    USING job.options ->> 'updated_at';
END $$;
