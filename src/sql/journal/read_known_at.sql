-- The query of scd2.known_at.
CREATE FUNCTION scd2_engine.known_at_sql(row_type regtype, instant scd2.instant, key_filter text, path text)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $$
DECLARE
    target    regclass := scd2_engine.target_of(row_type);
    past      scd2_engine.past := scd2_engine.open_past(target);
    at        timestamptz := (scd2_engine.read_bound(instant, 'timestamptz', (scd2.stored_form(target)).time_zone)).at;
    after_run bigint;
BEGIN
    IF at IS NULL THEN
        PERFORM scd2_engine.fail('null_value_not_allowed', 'instant is null', 'Give a date or a time.');
    ELSIF past.known_from IS NULL THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('target "%s" keeps no past, because it has no keep_past', scd2_engine.table_name(target)),
            format('To keep it from now on, call scd2.set_option(%L, ''keep_past'', ''forever'').', target));
    ELSIF at < past.known_from THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('keep_past has not kept what target "%s" held at %s', scd2_engine.table_name(target), at),
            'Ask for a later instant. A longer keep_past keeps more from now on.',
            format('Its past is known from %s on.', past.known_from));
    END IF;
    PERFORM scd2_engine.require_triggers(past), scd2_engine.require_same_parts(past);
    EXECUTE format($sql$SELECT scd2_run FROM %s WHERE scd2_action = 'run' AND scd2_written_at <= $1
                        ORDER BY scd2_run DESC LIMIT 1$sql$, past.relation) INTO after_run USING at;
    RETURN scd2_engine.past_rows_sql(past, after_run, scd2_engine.key_condition(target, key_filter, path));
END $$;

-- A journal that has just grown has no statistics, and a nested loop over it would be quadratic.
CREATE FUNCTION scd2.known_at(target anyelement, instant scd2.instant, key_filter text DEFAULT NULL)
RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE SET enable_nestloop = off SET enable_mergejoin = off SET jit = off
SET extra_float_digits = 1 AS $$
BEGIN
    RETURN QUERY EXECUTE scd2_engine.known_at_sql(pg_catalog.pg_typeof(target), instant, key_filter,
                                                  pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.known_at IS 'the rows that a target had at an instant, before later runs corrected them';
