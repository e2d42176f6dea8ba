-- The stages of the guards that judge a run as a whole. Reading the column "fails" of one raises its refusal.

-- The guard "loss": the oldest stored event that is pruned with no successor, where the source may have been trimmed.
CREATE FUNCTION scd2_engine.stage_lost(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    revoked tsmultirange := (job.first_dumps).revoked;
    is_lost text := CASE job.strategy WHEN 'periods' THEN 'NOT (gone OR has_begun)' ELSE 'NOT has_source' END;
BEGIN
    IF revoked <> '{}' THEN
        is_lost := is_lost || format(' AND NOT (gone AND %s)', scd2_engine.ranges_sql('at', job.time_type, revoked));
    END IF;
    -- A void event after the ranges is no loss.
    IF scd2_engine.is_sequenced(job) THEN
        is_lost := is_lost || ' AND ' || shape.asked;
    END IF;
    -- With scopes, a dump speaks only for the keys to which it gave an event.
    IF job.strategy = 'dumps' AND NOT scd2_engine.has_slots(job.slots, 'scope') THEN
        is_lost := is_lost || ' AND NOT ' || scd2_engine.is_dumped_sql(job);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_lost AS (
            SELECT scd2_engine.refuse_loss({argument}, {key_text}, at::{time_type}::text, {reason}) AS fails
            FROM (SELECT * FROM scd2_contestants
                  WHERE is_pruned AND at < {lost_before} AND {is_lost}
                  ORDER BY at LIMIT 1) oldest
        )$sql$,
        'argument', quote_literal(CASE WHEN (job.plan).full_refresh THEN 'full_refresh' ELSE 'prune' END),
        'key_text', (job.form).key_text, 'time_type', job.time_type::text, 'is_lost', is_lost,
        'reason', quote_literal((job.guards).loss_reason),
        'lost_before', scd2_engine.instant_sql((job.guards).lost_before, job.time_type));
END $$;

-- How many keys may go, whatever their share. Half of a small table or scope is no sign of a broken load, but a limit
-- that the user gave holds as it stands. An empty source and hidden rows are refused for a single key.
CREATE FUNCTION scd2_engine.few_keys(job scd2_engine.job) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN (job.on_current OR job.options ? 'delete_scope')
                     AND scd2_engine.origin_of(job.options, 'max_delete_fraction') = 'default'
                     AND NOT (job.guards).source_is_empty AND (job.plan).hiding_tables IS NULL THEN 10 ELSE 0 END;
END $$;

-- How many keys the run deletes, if more than a few, and of how many. That count stops at enough to let the run pass.
CREATE FUNCTION scd2_engine.stage_deleted(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_in_scope text := 'true';
    empties     text := 'false';
BEGIN
    IF scd2_engine.has_slots(job.slots, 'scope') THEN
        is_in_scope := scd2_engine.render(job.slots,
            'EXISTS (SELECT FROM scd2_scopes s WHERE {scope&ARRAY[s.@] = ARRAY[@stored]})');
    END IF;
    -- Periods that have all ended have no key to delete, and would be lost all the same.
    IF job.strategy = 'periods' AND (job.plan).prune AND (job.guards).source_is_empty THEN
        empties := format('EXISTS (SELECT FROM scd2_stored WHERE starts >= %s)', shape.expired_before);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_deleted AS (
            SELECT NULL::text AS dump, scd2_dying.deleted,
                   (SELECT count(*)
                    FROM (SELECT FROM {target} source WHERE {is_open} AND NOT {is_marker} AND {is_in_scope}
                          LIMIT least(scd2_dying.deleted / greatest({fraction}::float8, 1e-15), 1e15) + 1) live
                   ) AS alive
            FROM (SELECT count(*) AS deleted
                  FROM (SELECT {keys} FROM scd2_stored
                        WHERE until = 'infinity' AND next_starts = 'infinity' AND NOT gone
                        EXCEPT
                        SELECT {keys} FROM scd2_versions WHERE until = 'infinity' AND NOT gone) dying
                  HAVING count(*) > {few_keys} OR {empties}) scd2_dying
        )$sql$,
        'target', (job.form).target, 'is_open', (job.form).is_open, 'is_marker', (job.form).is_marker,
        'is_in_scope', is_in_scope, 'empties', empties, 'few_keys', scd2_engine.few_keys(job)::text,
        'fraction', quote_literal(coalesce(job.options ->> 'max_delete_fraction', '1')));
END $$;

-- The same for each dump, with the keys that it deletes anew.
CREATE FUNCTION scd2_engine.stage_deleted_by_dumps(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    alive text := 'grown';
BEGIN
    IF scd2_engine.has_slots(job.slots, 'scope') THEN
        alive := scd2_engine.render(job.slots, $sql$
            (SELECT sum(growth) FROM scd2_steps s
             WHERE s.series = d.series AND s.bucket < d.bucket
               AND EXISTS (SELECT FROM scd2_deliveries e
                           WHERE e.bucket = d.bucket AND {scope&ARRAY[e.@] = ARRAY[s.@]}))$sql$);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_steps AS MATERIALIZED (
            SELECT {series} AS series, bucket{scope:, @}, sum(was_gone::int - gone::int) AS growth,
                   count(*) FILTER (WHERE is_source AND gone AND NOT is_known) AS deleted
            FROM scd2_folded
            GROUP BY series, bucket{scope:, @}
        ),
        scd2_deleted AS (
            SELECT coalesce((SELECT max(at) FROM scd2_deliveries WHERE series = d.series AND bucket = d.bucket),
                            (SELECT max(at) FROM scd2_gone_dumps WHERE series = d.series AND bucket = d.bucket)
                   )::{time_type}::text AS dump, deleted, {alive} AS alive
            FROM (SELECT series, bucket, sum(deleted) AS deleted,
                         sum(sum(growth)) OVER (PARTITION BY series ORDER BY bucket
                                                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS grown
                  FROM scd2_steps GROUP BY series, bucket ORDER BY series, bucket) d
            WHERE deleted > {few_keys}
        )$sql$,
        'time_type', job.time_type::text, 'alive', alive, 'series', scd2_engine.series_sql(job),
        'few_keys', scd2_engine.few_keys(job)::text);
END $$;

-- The guard "share". Each test names a column: the planner would check one that names none even if no key is deleted.
CREATE FUNCTION scd2_engine.stage_too_many(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_too_many AS (
            SELECT CASE WHEN {hiding_tables} IS NOT NULL AND deleted > 0
                            THEN scd2_engine.refuse_hidden_rows({name}, {hiding_tables})
                        WHEN {source_is_empty} AND deleted >= 0 THEN scd2_engine.refuse_empty_source({name})
                        WHEN deleted::float8 / greatest(alive, 1) > {fraction}::float8
                            THEN scd2_engine.refuse_share({target}, dump, deleted, alive, {fraction})
                   END AS fails
            FROM scd2_deleted
        )$sql$,
        'hiding_tables', quote_nullable((job.plan).hiding_tables), 'name', quote_literal(job.name),
        'source_is_empty', (job.guards).source_is_empty::text, 'target', quote_literal((job.form).target),
        'fraction', quote_literal(coalesce(job.options ->> 'max_delete_fraction', '1')));
END $$;
