-- The stages that give a value which says "as before" the one before it. Where the target is empty,
-- stages/winners.sql does all but the first.
--
-- Only partial columns have a test for "as before". Where any tracked column may need it, it stands in an array,
-- which may be empty.

-- Rows that nothing orders are one edit: each takes from the others what it leaves out. They then differ, and so tie,
-- only where they contradict each other.
CREATE FUNCTION scd2_engine.stage_combined(job scd2_engine.job, input text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_combined AS (
            SELECT {keys}{not_partial:, @}
                   {partial:,
                   CASE WHEN @unchanged AND bool_or(may_give AND NOT @unchanged) OVER edit
                        THEN scd2_engine.carried(@) FILTER (WHERE may_give AND NOT @unchanged) OVER edit
                        ELSE @ END AS @},
                   at, gone, bucket, merged, is_source, n, follows
            FROM (SELECT *, NOT gone AND at IN (lag(at) OVER so_far, lead(at) OVER so_far) AS may_give
                  FROM {input}
                  WINDOW so_far AS (PARTITION BY {keys} ORDER BY at{source_order}{tie_order})) sorted
            WINDOW edit AS (PARTITION BY {keys} ORDER BY at{source_order} RANGE CURRENT ROW)
        )$sql$,
        'input', input, 'source_order', (job.mapping).source_order, 'tie_order', (job.mapping).tie_order);
END $$;

-- Rows before expired_before give no value where the key's first stored row has none, since it may have been erased.
-- The exception is a NULL in update_cols that stems from a later row which had folded into that version.
CREATE FUNCTION scd2_engine.stage_recalled(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_with_first AS (
            SELECT *, at < {expired_before} AS is_expired,
                   NOT gone AND at >= {expired_before} AND at < min(until) OVER whole_key AND {tracked&(
                       ROW(@plain)::record = scd2_engine.carried(ROW(@plain)) FILTER (WHERE NOT is_source)
                           OVER whole_key
                       OR true = ANY (ARRAY[@unchanged]::boolean[]))} AS is_in_first
            FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows, NULL::{clock} AS until FROM {input}
                  UNION ALL
                  (SELECT DISTINCT ON ({keys}) {columns}, at, gone, {bucket}, false, false, n, follows, until
                   FROM scd2_stored ORDER BY {keys}, at)) all_rows
            WINDOW whole_key AS (PARTITION BY {keys})
        ),
        scd2_partials_recalled AS (
            SELECT {keys}{not_partial:, @}
                   {inherited:,
                   CASE WHEN NOT is_expired OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                        THEN @ END AS @}
                   {partial_overwritten:,
                   CASE WHEN NOT is_expired OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                        THEN @ END AS @}
                   {partial_updated:,
                   CASE WHEN NOT is_expired
                          OR bool_or(CASE WHEN is_source THEN is_in_first AND num_nulls(@) = 1 AND NOT @unchanged
                                          ELSE num_nulls(@) = 0 END) OVER whole_key
                        THEN @ END AS @},
                   at, gone, bucket, merged, is_source, n, follows, is_expired, is_in_first
            FROM scd2_with_first
            WINDOW whole_key AS (PARTITION BY {keys})
        ),
        scd2_recalled AS (
            SELECT * FROM (
                SELECT {keys}{not_listed:, @}{partial_updated:, @}{partial_overwritten:, @}
                       {full_overwritten:,
                       CASE WHEN NOT is_expired OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                            THEN @ END AS @}
                       {full_updated:,
                       CASE WHEN NOT is_expired OR bool_or(CASE WHEN is_source THEN is_in_first AND num_nulls(@) = 1
                                                                ELSE num_nulls(@) = 0 END) OVER whole_key
                            THEN @ END AS @},
                       at, gone, bucket, merged, is_source, n, follows
                FROM scd2_partials_recalled
                WINDOW whole_key AS (PARTITION BY {keys})) listed
            WHERE is_source
        )$sql$,
        'input', input, 'expired_before', shape.expired_before, 'clock', (job.form).clock, 'bucket', shape.bucket);
END $$;

-- A query for the stored events that give values.
--
-- The heir is a key's first stored row, if it begins no later than the bucket at expired_before. It may be all that is
-- left of the versions that it inherited from. So under a prune its values are a seed, which comes before all rows, as
-- long as its bucket has one. An heir that began before expired_before is also recalled there, since earlier rows
-- cannot change what it hands on.
CREATE FUNCTION scd2_engine.stored_givers_sql(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF job.on_current THEN
        RETURN scd2_engine.render(job.slots, $sql$
            SELECT {columns}, '-infinity', gone, NULL, true, false, n, false, false, NULL, 'event'
            FROM scd2_stored WHERE until = 'infinity' AND NOT {prunes}$sql$,
            'prunes', (job.plan).prune::text);
    ELSIF NOT isfinite(job.expired_before) THEN
        RETURN scd2_engine.render(job.slots, $sql$
            SELECT {columns}, at, gone, bucket, merged, false, n, follows, false, NULL, 'event'
            FROM scd2_stored_events WHERE NOT is_pruned$sql$);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT {columns}, CASE part WHEN 'seed' THEN '-infinity' WHEN 'recalled' THEN {expired_before} ELSE at END,
               gone AND part = 'event', bucket, merged, false, n, follows, is_heir, next_at, part
        FROM (SELECT *, lead(at, 1, 'infinity') OVER chain AS next_at,
                     row_number() OVER chain = 1
                         AND bucket <= (SELECT {bucket} FROM (SELECT {expired_before} AS at) edge) AS is_heir
              FROM scd2_stored_events
              WINDOW chain AS (PARTITION BY {keys} ORDER BY at)) stored,
             LATERAL (VALUES ('event', NOT is_pruned),
                             ('seed', is_heir AND is_pruned),
                             ('recalled', is_heir AND at < {expired_before})) parts (part, is_played)
        WHERE is_played$sql$,
        'expired_before', shape.expired_before, 'bucket', shape.bucket);
END $$;

-- All that gives values, and how each row stands to its key's heir.
CREATE FUNCTION scd2_engine.stage_givers(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    events text := scd2_engine.render(job.slots, $sql$
        SELECT {columns}, at, gone, bucket, merged, is_source, n, follows,
               false AS is_heir, NULL::{clock} AS heir_until, 'event' AS part
        FROM {input}
        UNION ALL {stored_givers}$sql$,
        'clock', (job.form).clock, 'input', input, 'stored_givers', scd2_engine.stored_givers_sql(job, shape));
BEGIN
    IF NOT isfinite(job.expired_before) THEN
        RETURN scd2_engine.render(job.slots, $sql$
            scd2_givers AS (
                SELECT *, false AS is_void, false AS is_in_heir{partial_updated:, @ AS heir_@} FROM ({events}) events
            )$sql$,
            'events', events);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_givers AS (
            SELECT *,
                   part = 'seed' AND (min(bucket) FILTER (WHERE is_source AND at >= {expired_before}) OVER whole_key
                                      = bucket) IS NOT TRUE AS is_void,
                   at < max(heir_until) FILTER (WHERE is_heir) OVER whole_key AND {tracked&(
                       ROW(@plain)::record = scd2_engine.carried(ROW(@plain)) FILTER (WHERE is_heir) OVER whole_key
                       OR true = ANY (ARRAY[@unchanged]::boolean[]))} AS is_in_heir
                   {partial_updated:, scd2_engine.carried(@) FILTER (WHERE is_heir) OVER whole_key AS heir_@}
            FROM ({events}) events
            WINDOW whole_key AS (PARTITION BY {keys})
        )$sql$,
        'events', events, 'expired_before', shape.expired_before);
END $$;

-- Fills the values in. A stored event gives its values too, but where the source still has its row, only those that no
-- source row has given, and that cannot stem from a pruned one.
CREATE FUNCTION scd2_engine.stage_filled(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    rival     text := 'NULL';
    is_untied text := 'true';
    givers    text := 'scd2_givers';
    prunes    text := scd2_engine.prunes_sql(job);
BEGIN
    -- A void row may have handed its values on, like a pruned one.
    IF scd2_engine.is_sequenced(job) AND NOT (job.plan).prune THEN
        givers := scd2_engine.with_has_void_sql(job, givers);
        prunes := 'has_void';
    END IF;
    IF shape.refuses_ties THEN
        rival := scd2_engine.render(job.slots, $sql$
            CASE WHEN is_source AND lag(is_source) OVER so_far
                      AND lag(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record
                 THEN lag(ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})) OVER so_far END$sql$);
        is_untied := scd2_engine.render(job.slots, $sql$
            CASE WHEN at >= {expired_before}
                      AND rival <> ROW(gone{partial:, CASE WHEN NOT gone THEN @plain END})::record
                 THEN scd2_engine.refuse_tie({key_text}, {tie_time}, scd2_engine.first_difference(
                          to_jsonb(rival), to_jsonb(ROW(gone{partial:, @plain})), {culprits}))
                 ELSE true END$sql$,
            'expired_before', shape.expired_before, 'key_text', (job.form).key_text, 'tie_time', shape.tie_time,
            'culprits', scd2_engine.culprits_sql(job.slots, 'partial'));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        scd2_weighed AS (
            SELECT *
                   {inherited:,
                   bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far AND part <> 'recalled'
                       OR is_void AS is_replaced_@}
                   {partial_overwritten:,
                   bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far
                       OR may_prune OR is_void OR part = 'recalled' AS is_replaced_@}
                   {partial_updated:,
                   CASE WHEN is_heir
                        THEN is_void OR part = 'recalled' OR bool_or(is_source AND (gone OR NOT @unchanged)) OVER so_far
                             OR bool_or(is_source AND NOT (gone OR @unchanged) AND is_in_heir
                                        AND ROW(@)::record *= ROW(heir_@)::record) OVER whole_key
                        ELSE bool_or(is_source AND (gone OR NOT @unchanged)) OVER whole_key
                             OR may_prune
                                AND at >= max(CASE WHEN is_earlier THEN at ELSE '-infinity' END) OVER whole_key
                   END AS is_replaced_@},
                   part <> 'event' OR lead(is_source, 1, false) OVER so_far
                       AND lead(ROW(at{ordered:, @})) OVER so_far = ROW(at{ordered:, @})::record AS is_repeated,
                   may_prune AND at >= {window_start} AS is_doubted,
                   {rival} AS rival
            FROM {givers},
                 LATERAL (SELECT {prunes} AND at > {expired_before} AND NOT is_heir AS may_prune,
                                 NOT is_source AND at < {window_start} AS is_earlier) place
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY {order} ROWS UNBOUNDED PRECEDING),
                   whole_key AS (PARTITION BY {keys})
        ),
        scd2_filled AS (
            SELECT {columns}, at, gone, bucket, merged, is_source, n, follows
            FROM (SELECT {keys}{not_partial:, @}
                         {partial:,
                         scd2_engine.carried(CASE WHEN NOT gone THEN @ END) FILTER (
                             WHERE CASE WHEN is_source THEN gone OR NOT @unchanged
                                        ELSE NOT is_repeated OR NOT (is_replaced_@ OR is_doubted) END)
                             OVER so_far AS @},
                         at, gone, bucket, merged, is_source, n, follows
                  FROM scd2_weighed
                  WHERE {is_untied}
                  WINDOW so_far AS (PARTITION BY {keys} ORDER BY {order} ROWS UNBOUNDED PRECEDING)) carried
            WHERE is_source
        )$sql$,
        'rival', rival, 'is_untied', is_untied, 'givers', givers, 'prunes', prunes,
        'expired_before', shape.expired_before,
        'window_start', scd2_engine.instant_sql(shape.window_start, job.time_type),
        'order', format('at, part = ''event''%s, is_source, gone DESC%s',
                        (job.mapping).source_order, (job.mapping).tie_order));
END $$;
