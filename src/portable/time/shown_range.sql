-- A range in UTC as the views show it. One that ends just after an event is shown as ending with it.
CREATE FUNCTION scd2_engine.shown_range(r tsrange) RETURNS tstzrange LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT CASE WHEN isempty(r) THEN 'empty'
                        ELSE tstzrange(nullif(lower(r), '-infinity') AT TIME ZONE 'UTC',
                                       nullif(CASE WHEN is_closed THEN last ELSE upper(r) END, 'infinity') AT TIME ZONE 'UTC',
                                       CASE WHEN is_closed THEN '[]' ELSE '[)' END) END
            FROM (SELECT upper(r) - interval '1 us') l (last), LATERAL (SELECT isfinite(last) AND last = date_trunc('ms', last)) c (is_closed));
END $$;
