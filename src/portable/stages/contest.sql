-- The stages in which the source's events meet the stored ones.

-- Folding leaves no trace. So after a range the source's events apply as well, for as long as the key's new state
-- differs from the stored one, against which they may have folded.
CREATE FUNCTION scd2_engine.stage_applied(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_old_states AS (
            SELECT *, scd2_engine.carried(gone) FILTER (WHERE NOT is_source) OVER earlier IS NOT FALSE AS old_gone,
                   scd2_engine.carried(ROW({state|@plain})) FILTER (WHERE NOT is_source) OVER earlier AS old_state,
                   scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE NOT is_source AND NOT gone AND {tracks})
                       OVER same_bucket AS stored_tracked,
                   bool_or(NOT is_source) OVER same_bucket AS has_stored,
                   max(CASE WHEN is_complete THEN 'infinity' WHEN is_source THEN at END)
                       OVER same_bucket AS beaten_until
            FROM (SELECT * FROM {input} WHERE at >= {window_start} UNION ALL TABLE scd2_stored_events) events
            WINDOW earlier AS (PARTITION BY {keys} ORDER BY bucket GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
                   same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
        ),
        -- The states as they would be if every event applied.
        scd2_new_states AS (
            SELECT *,
                   CASE WHEN old_gone OR lag(gone, 1, true) OVER kept THEN old_gone <> lag(gone, 1, true) OVER kept
                        ELSE old_state <> lag(ROW({state|@plain})) OVER kept END
                   AND (may_hide OR NOT lag(gone) OVER kept
                                    AND stored_tracked = lag(ROW({tracked|@plain})) OVER kept) IS TRUE AS applies
            FROM (SELECT *, CASE WHEN old_gone THEN {hides_when_gone} ELSE {hides_when_alive} END AS may_hide
                  FROM scd2_old_states) events
            WHERE CASE WHEN is_source THEN merged OR may_hide OR has_stored
                       ELSE NOT is_pruned AND (at <= beaten_until) IS NOT TRUE END
            WINDOW kept AS (PARTITION BY {keys} ORDER BY bucket, at)
        ),
        scd2_applied AS (
            SELECT {columns}, at, gone, bucket, true AS merged, is_source, n, follows,
                   tie, is_alone, is_complete, is_pruned
            FROM (SELECT *, scd2_engine.carried(merged) FILTER (WHERE merged OR is_source AND NOT applies)
                                OVER (PARTITION BY {keys} ORDER BY bucket, at ROWS UNBOUNDED PRECEDING) AS goes_on
                  FROM scd2_new_states) walked
            WHERE is_source AND goes_on IS NOT FALSE
        )$sql$,
        'input', input, 'tracks', job.tracks::text,
        'window_start', scd2_engine.instant_sql(shape.window_start, job.time_type),
        'hides_when_gone', (job.can_delete OR scd2_engine.inherits(job))::text,
        'hides_when_alive', (job.tracks OR scd2_engine.inherits(job))::text);
END $$;

-- The condition under which a bucket's stored events give way to the source, even if they are later.
CREATE FUNCTION scd2_engine.yields_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    yields text := 'is_pruned';
BEGIN
    IF (job.plan).prune OR (job.first_dumps).revoked IS NOT NULL OR scd2_engine.is_sequenced(job) THEN
        yields := 'bool_or(is_pruned) OVER same_bucket';
    ELSIF NOT job.is_replay THEN
        -- From the key's first source event on, the source is the truth.
        yields := scd2_engine.render(job.slots, 'bool_or(is_source) OVER (PARTITION BY {keys} ORDER BY bucket)');
    END IF;
    RETURN scd2_engine.only_if(job.strategy = 'dumps', 'bool_or(is_complete) OVER same_bucket OR ') || yields;
END $$;

-- Source and stored events side by side, each with what the contest and the guards must know of its bucket.
CREATE FUNCTION scd2_engine.stage_contestants(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    extras text := '';
BEGIN
    IF (job.guards).tail THEN
        extras := extras || scd2_engine.render(job.slots,
            ', max(period_end) FILTER (WHERE is_source) OVER (PARTITION BY {keys}) AS last_end');
    END IF;
    IF (job.guards).loss AND job.strategy = 'periods' THEN
        extras := extras || scd2_engine.render(job.slots,
            ', bool_or(period_end IS NOT NULL) OVER (PARTITION BY {keys} ORDER BY bucket) AS has_begun');
    END IF;
    IF (job.guards).erasure THEN
        extras := extras || scd2_engine.render(job.slots, $sql$,
            lag(NOT is_source AND NOT gone) OVER same_bucket AND lag(at) OVER same_bucket = at AS repeats_stored,
            lag(ROW({order_by})) OVER same_bucket = ROW({order_by})::record AS is_level$sql$);
    END IF;
    IF scd2_engine.may_have_lone_markers(job) THEN
        extras := extras || format($sql$,
            bool_and(gone) OVER same_bucket
                AND bool_or(n IS NOT NULL AND at <= %s AND NOT follows) OVER same_bucket AS has_lone_marker$sql$,
            shape.expired_before);
    END IF;

    -- A column that has left the source keeps its stored value. order_by can put the stored version of the same
    -- instant on either side.
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_contestants AS (
            SELECT *, bool_or(is_source) OVER same_bucket AS has_source, max(n) OVER same_bucket AS bucket_n,
                   lead(bucket) OVER same_bucket IS DISTINCT FROM bucket AS is_last,
                   {yields} AS yields, {is_known} AS is_known{extras}
                   {departed:,
                   CASE at WHEN lag(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket
                               THEN lag(@) OVER same_bucket
                           WHEN lead(CASE WHEN NOT (is_source OR gone) THEN at END) OVER same_bucket
                               THEN lead(@) OVER same_bucket
                           ELSE @ END AS stored_@}
            FROM (SELECT * FROM (SELECT * FROM {input} WHERE merged UNION ALL TABLE scd2_stored_events) events
                  ORDER BY {keys}, bucket, at{stored_order}, is_source) sorted
            WINDOW same_bucket AS (PARTITION BY {keys} ORDER BY bucket RANGE CURRENT ROW)
        )$sql$,
        'input', input, 'extras', extras, 'yields', scd2_engine.yields_sql(job),
        'stored_order', (job.mapping).stored_order,
        'is_known', CASE job.strategy WHEN 'dumps' THEN 'bool_or(gone AND NOT is_source) OVER same_bucket'
                                      ELSE 'false' END);
END $$;

-- Stored events compete in the buckets in which the source has one, and lose a draw. The winner takes the place of the
-- bucket's stored row.
CREATE FUNCTION scd2_engine.stage_contest(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    guard_tail    text := '';
    guard_erasure text := '';
    guard_beaten  text := 'false';
BEGIN
    IF job.strategy = 'log' AND scd2_engine.inherits(job) AND scd2_engine.is_exact(job)
       AND NOT ((job.plan).force OR (job.plan).counts_only) THEN
        guard_beaten := format('CASE WHEN %s THEN scd2_engine.refuse_beaten_row(%s, at::%s::text) ELSE false END',
                               shape.asked, (job.form).key_text, job.time_type);
    END IF;
    IF (job.guards).tail THEN
        guard_tail := format($sql$
            WHEN NOT is_source AND NOT gone AND at >= greatest(last_end, %s) AND last_end IS NOT NULL
                THEN scd2_engine.refuse_dropped_tail(%s, at::%s::text)$sql$,
            shape.expired_before, (job.form).key_text, job.time_type);
    END IF;
    IF (job.guards).erasure THEN
        guard_erasure := format($sql$
            WHEN gone AND is_alone AND repeats_stored AND is_level
                THEN scd2_engine.refuse_erasure(%s, at::%s::text)$sql$,
            (job.form).key_text, job.time_type);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_contest AS (
            SELECT {keys}{present:, @}{departed:, CASE WHEN is_source THEN stored_@ ELSE @ END AS @}, at, gone, bucket,
                   is_source, CASE WHEN is_source THEN bucket_n ELSE n END AS n, follows, is_known
            FROM scd2_contestants
            WHERE CASE {guard_tail}
                       {keep_lone_marker}
                       WHEN NOT is_source THEN NOT yields AND (is_last OR NOT has_source)
                       WHEN NOT (is_last OR yields) THEN {guard_beaten}
                       WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie)
                       {guard_erasure}
                       ELSE true END
        )$sql$,
        'guard_tail', guard_tail, 'guard_erasure', guard_erasure, 'guard_beaten', guard_beaten,
        'key_text', (job.form).key_text, 'tie_time', shape.tie_time,
        'keep_lone_marker', scd2_engine.only_if(scd2_engine.may_have_lone_markers(job),
            'WHEN has_lone_marker AND has_source THEN NOT is_source'));
END $$;

-- The contest where the target is empty.
CREATE FUNCTION scd2_engine.stage_uncontested(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_contest AS (
            SELECT *, false AS is_known
            FROM {input}
            WHERE CASE WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie) ELSE merged END
        )$sql$,
        'input', input, 'key_text', (job.form).key_text, 'tie_time', shape.tie_time);
END $$;
