-- Each role writes its own entries, and a value that the views could not read would break them for others.
DO $do$
BEGIN
    EXECUTE (
        SELECT format($q$ALTER TABLE scd2_engine.entries DROP CONSTRAINT IF EXISTS readable,
                         ADD CONSTRAINT readable CHECK (
                             jsonb_typeof(options) = 'object'
                             AND num_nulls(%s, (state ->> 'expired_before')::bigint) >= 0)$q$,
                      string_agg(format('(options ->> %L)::%s', o.name, o.type), ', '))
        FROM scd2_engine.options() o WHERE o.kind = 'option' AND o.type NOT IN ('text', 'scd2.instant'));
END $do$;
