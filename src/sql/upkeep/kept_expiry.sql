-- The limit of scd2.expire outlives a definition, or the next one would bring the expired time back. In between, it is
-- the last line of the table's comment, which dumps keep and the owner can take out.

-- For scd2.forget, while the target still has its definition. The caller is its owner.
CREATE FUNCTION scd2_engine.leave_expiry(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    expired_before timestamptz := (SELECT s.expired_before FROM scd2.status s WHERE s.target = leave_expiry.target);
BEGIN
    IF expired_before IS NOT NULL THEN
        EXECUTE format('COMMENT ON TABLE %s IS %L', target,
                       concat_ws(E'\n', obj_description(target, 'pg_class'),
                                 format('scd2: expired before %s', expired_before)));
    END IF;
END $$;

-- A step of scd2.define, for a table that has no definition.
CREATE FUNCTION scd2_engine.resume_expiry(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    line    CONSTANT text := E'(?:^|\n)scd2: expired before ([-0-9]+ [0-9:.]+[+]00(?: BC)?)(?=\n|$)';
    comment text := obj_description(draft.target, 'pg_class');
    expired timestamptz := substring(comment FROM line)::timestamptz;
BEGIN
    IF expired IS NULL THEN
        RETURN;
    END IF;
    draft.state := draft.state || jsonb_build_object('expired_before', scd2_engine.micros(expired AT TIME ZONE 'UTC'));
    EXECUTE format('COMMENT ON TABLE %s IS %L', draft.target, regexp_replace(comment, line, ''));
    RAISE NOTICE '%: the time before % has expired', draft.name, expired;
END $$;
