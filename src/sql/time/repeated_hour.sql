-- The time of a run on current state, for a target whose valid_from is a timestamp without a zone. "previous" is that
-- of the run before, and the session is in the definition's zone.
--
-- Once the clocks have gone back, such a column would put this run before events that are stored, and its changes would
-- take their place. So a run that follows another within the repeated time is dated at the end of that time's first
-- pass, where there is room for a thousand of them.
CREATE FUNCTION scd2_engine.keep_clock_moving(target regclass, options jsonb, as_of timestamptz, previous timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given  CONSTANT timestamp := as_of AT TIME ZONE 'UTC';
    twin   CONSTANT timestamp := scd2_engine.to_utc(as_of::timestamp);  -- when the clock first showed that time
    change timestamp;
    step   interval;
    moved  timestamp;
BEGIN
    IF twin = given THEN
        RETURN as_of;
    END IF;
    change := scd2_engine.clock_change(twin, given);
    IF previous AT TIME ZONE 'UTC' < change - (given - twin) THEN
        RETURN as_of;
    END IF;

    SELECT interval '1 second' / 10 ^ coalesce(nullif(b.base_typmod, -1), 6) INTO step
    FROM pg_attribute a, scd2_engine.base_of(a.atttypid, a.atttypmod) b
    WHERE a.attrelid = target AND a.attname = scd2_engine.roles_of(options) ->> 'valid_from';
    moved := greatest(twin, change - 1000 * step, scd2_engine.to_utc(previous::timestamp) + step);
    IF moved + step / 2 >= change THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('the clock of target "%s" has gone back, and has no room for this run',
                   scd2_engine.table_name(target)),
            'Merge again once the repeated hour is over. Bookkeeping columns of type timestamptz avoid this.',
            'A change would take the place of a stored version.');
    END IF;
    RETURN moved AT TIME ZONE 'UTC';
END $$;
