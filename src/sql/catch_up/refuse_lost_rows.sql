-- Refuses a late row whose place in the history depends on source rows that are gone.
CREATE FUNCTION scd2_engine.refuse_lost_rows(target regclass, day text)
RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('object_not_in_prerequisite_state',
        format('a late row cannot be placed in target "%s", because the source has lost rows of %s', c.relname, day),
        'Keep the source''s rows for as long as late ones can come. If only duplicates or wrong rows were removed, '
        'merge their days once with prune => true. To let this run pass, pass force => true; to let all pass, set the '
        'option lookback, which skips rows that come later than it allows.',
        'The target does not show all that those rows said, and the history around the late row depends on it.')
    FROM pg_class c WHERE c.oid = target
$$;

COMMENT ON FUNCTION scd2_engine.refuse_lost_rows IS 'internal: refuses a late row that needs rows which are gone';
