-- Deletes the versions that ended by a time, and records that runs are to ignore what lies before it.
CREATE PROCEDURE scd2.expire(target regclass, older_than scd2.instant, force boolean DEFAULT false)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
DECLARE
    def      record := scd2_engine.take_turn(target);
    form     record := scd2.stored_form(target);
    status   scd2.status := (SELECT s FROM scd2.status s WHERE s.target = expire.target);
    cutoff   timestamptz := (scd2_engine.read_bound(older_than, form.time_type, form.time_zone)).at;
    merged   timestamptz := upper(status.covered);
    zone     text := scd2_engine.zone_name(form.time_zone);
    holes    tstzmultirange;
    on_clock text;
    earliest text;
    is_old   text;
    expired  text;
    rows     text;
    run      scd2.runs;
    counted  jsonb;
BEGIN
    IF isfinite(cutoff) IS NOT TRUE THEN
        RAISE EXCEPTION 'older_than is missing or infinite'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Give a date or a time, such as now() - interval ''7 years''.';
    END IF;
    -- Without a zone, the last minute before the clock goes back is a bucket that spans the repeated hour.
    IF def.options ->> 'grain' = 'minute' THEN
        cutoff := date_trunc('minute', cutoff, zone);
    ELSIF def.options ->> 'grain' <> 'none' THEN
        cutoff := (scd2_engine.first_buckets(cutoff, cutoff + interval '1 us', def.options ->> 'grain',
                                             form.time_type, form.time_zone)).starts[1];
    END IF;

    -- Only logs and dumps are merged by range. Other sources are read whole, as they are at the time.
    IF status.strategy NOT IN ('log', 'dumps') THEN
        merged := greatest(merged, status.high_water);
    END IF;
    IF status.strategy = 'periods' THEN
        merged := (SELECT max(r.started_at) FROM scd2.runs r
                   WHERE r.target = expire.target AND (r.kind, r.status) = ('merge', 'succeeded'));
    END IF;
    IF (cutoff <= greatest(merged, status.expired_before)) IS NOT TRUE AND force IS NOT TRUE THEN
        RAISE EXCEPTION 'the limit % is beyond the time that is merged into target %', cutoff, target
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = coalesce('It is merged up to ' || merged || '.', 'Nothing is merged.')
                           || ' Later runs would ignore what the source has before the limit.',
                  HINT = 'Merge first, give an earlier limit, or pass force => true.';
    END IF;
    IF cutoff > coalesce(status.expired_before, '-infinity') AND force IS NOT TRUE THEN
        holes := status.missing * tstzmultirange(tstzrange(status.expired_before, cutoff));
    END IF;
    IF NOT isempty(holes) THEN
        RAISE EXCEPTION 'target % has time before the limit that was never merged', target
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  DETAIL = format('It is %s. Later runs would ignore what the source has there.', holes),
                  HINT = format('First CALL scd2.backfill(%L, %L, %L, only_missing => true), or pass force => true.',
                                target, lower(holes), upper(holes));
    END IF;
    IF status.strategy IN ('log', 'dumps') AND (cutoff <= status.expired_before OR force) IS NOT TRUE THEN
        counted := scd2_engine.as_owner(target, format('SELECT scd2_engine.count_expired(%L, %L)', def.options,
                                                       cutoff))::jsonb;
        PERFORM scd2_engine.require_caught_up(target, cutoff);
    END IF;

    IF form.time_type = 'timestamptz'::regtype THEN
        on_clock := format('%L::timestamptz', cutoff);
        earliest := on_clock;
    ELSE
        on_clock := format('%L::timestamp', cutoff AT TIME ZONE zone);
        -- A local time that the clock skips at the limit, such as a date's midnight, is not before it.
        earliest := format('%L::timestamp', least(cutoff AT TIME ZONE zone,
                                                  (cutoff - interval '1 us') AT TIME ZONE zone + interval '1 us'));
    END IF;
    is_old := format('NOT (%s) OR (%s) AND %s OPERATOR(pg_catalog.<) %s',
                     format(form.ends_after, on_clock), form.is_marker, form.valid_from, earliest);
    expired := format('FROM %s WHERE %s', scd2_engine.qualified_name(target), is_old);
    run := scd2_engine.open_run(target, 'expire');
    rows := scd2_engine.write_versions(
        target, scd2_engine.picked_keys_sql(target, is_old), is_old,
        format('WITH gone AS (DELETE %s RETURNING 1) SELECT pg_catalog.count(*) FROM gone', expired));
    IF scd2_engine.as_owner(target, format('SELECT 1 %s LIMIT 1', expired)) IS NOT NULL THEN
        RAISE EXCEPTION 'expired versions of target % could not be deleted', target
            USING ERRCODE = 'triggered_action_exception', DETAIL = 'A trigger kept them.',
                  HINT = 'Disable that trigger for this transaction, and call scd2.expire again.';
    END IF;
    PERFORM scd2_engine.expire_beside(target, is_old, earliest, cutoff);
    PERFORM scd2_engine.amend(target, expired_before => cutoff, expired_rows => counted);
    PERFORM scd2_engine.close_run(run, 0, 0, rows::bigint);
    RAISE NOTICE '%: before %: % deleted', scd2_engine.table_name(target), cutoff, rows;
END $$;

COMMENT ON PROCEDURE scd2.expire IS 'drops the versions that ended by a time, and settles the time before it';
