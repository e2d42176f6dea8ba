-- Vets a key_filter. On both sides it judges the key as the target stores it.
CREATE FUNCTION scd2_engine.with_filter(INOUT job scd2_engine.job, key_filter text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    condition scd2_engine.expression := scd2_engine.read_key_expression(job, 'key_filter', key_filter);
BEGIN
    PERFORM scd2_engine.require_boolean('key_filter', condition);
    job.vars := job.vars || jsonb_build_object('is_filtered', key_filter IS NOT NULL, 'key_filter', coalesce(condition.sql, 'true'), 'source_filter', coalesce(
        CASE WHEN EXISTS (SELECT FROM unnest(job.slots) WHERE 'keys' = ANY (groups) AND source <> stored)
             THEN '(SELECT ' || condition.sql || scd2_engine.render(job, ' FROM (SELECT {keys|@source AS @name}) source)') END, condition.sql, 'true'));
END $$;
