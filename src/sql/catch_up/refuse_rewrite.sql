-- Refuses a catch-up that would change the values of an old version. "can_drift" says that the source joins tables or
-- reads the clock; otherwise the target was updated or adopted.
CREATE FUNCTION scd2_engine.refuse_rewrite(target regclass, column_name text, key text, starts text, can_drift boolean)
RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
        format('the run would change column "%s" in old versions of target "%s"', column_name, c.relname),
        'If a row was really corrected, merge its range. To leave old versions alone, set the option lookback, which '
        'skips rows that come later than it allows. To have the history follow its source from now on, pass '
        'force => true once.',
        format('The first is that of key %s at %s. %s', key, starts,
               CASE WHEN can_drift
                    THEN 'The source joins tables or reads the clock, so its old rows can change by themselves.'
                    ELSE 'The target has not followed changes to old source rows before.' END))
    FROM pg_class c WHERE c.oid = target
$$;

COMMENT ON FUNCTION scd2_engine.refuse_rewrite IS 'internal: refuses to rewrite old versions by surprise';
