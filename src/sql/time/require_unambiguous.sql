-- Refuses a value of scd2.instant, such as '03/01/25', whose meaning depends on DateStyle. Returns it.
CREATE FUNCTION scd2_engine.require_unambiguous(value text, name text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    fields   text;
    expected timestamp;
BEGIN
    PERFORM scd2_engine.read_instant(value, name, 'timestamptz');
    expected := value::timestamp;
    FOREACH fields IN ARRAY '{MDY,DMY}'::text[] LOOP
        PERFORM set_config('DateStyle', fields, true);
        IF value::timestamp <> expected THEN
            RAISE data_exception;
        END IF;
    END LOOP;
    RETURN value;
EXCEPTION WHEN data_exception THEN
    IF expected IS NULL THEN
        RAISE;
    END IF;
    RETURN scd2_engine.fail('invalid_datetime_format', format('%s "%s" is ambiguous', name, value),
        'Write it with the year first: ''2025-03-01'' or ''2025-03-01 12:00+01''.',
        'It depends on the order in which year, month and day are read.');
END $$;
