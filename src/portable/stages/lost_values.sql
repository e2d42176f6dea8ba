-- The guard for update_cols and overwrite_cols that may depend on rows which have left the source. The head of
-- src/chain/lost_values.c says how a late row can make them wrong.

-- A row that loses its bucket still gives partial values, unless a later one that is gone gave others.
CREATE FUNCTION scd2_engine.refuse_beaten_row(key text, at text) RETURNS boolean STABLE PARALLEL SAFE
RETURN scd2_engine.fail('object_not_in_prerequisite_state',
    format('cannot tell the partial_cols of key %s after %s', key, at),
    'Keep the source''s rows for as long as late ones can come. To let this run pass, pass force => true; to let all '
    'pass, set the option lookback.',
    'A later row of the same bucket was merged before, and has left the source.');

-- Does a run need the guard?
CREATE FUNCTION scd2_engine.may_lack_values(job scd2_engine.job) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    RETURN (scd2_engine.is_exact(job) AND scd2_engine.has_lists(job) AND job.tracks AND NOT job.is_empty
            AND NOT (plan.force OR plan.counts_only) AND lower(plan.ranges) < job.merged_until) IS TRUE;
END $$;

-- The new versions, the stored rows and the source's rows in one line. Each has the new version and the stored row that
-- are in force at its instant, as far as they have its tracked values.
CREATE FUNCTION scd2_engine.stage_lined_up(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_lined_up AS (
            SELECT {keys}, side, at, is_recalled,
                   max(at) FILTER (WHERE side = 'new') OVER so_far AS new_at,
                   max(at) FILTER (WHERE side = 'new') OVER (PARTITION BY {keys}) AS last_at,
                   CASE WHEN scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE side = 'new') OVER so_far
                             = ROW({tracked|@plain})::record
                        THEN max(until) FILTER (WHERE side = 'new') OVER so_far END AS new_until,
                   CASE WHEN scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE side = 'kept') OVER so_far
                             = ROW({tracked|@plain})::record
                        THEN max(until) FILTER (WHERE side = 'kept') OVER so_far END AS old_until,
                   scd2_engine.carried(n) FILTER (WHERE side = 'kept') OVER so_far AS old_n,
                   ARRAY[{full_updated|
                         scd2_engine.carried(ROW(@)) FILTER (WHERE side = 'new') OVER so_far
                         *= scd2_engine.carried(ROW(@)) FILTER (WHERE side = 'kept') OVER so_far}]::boolean[]
                       AS same_updated,
                   {full_overwritten&
                   scd2_engine.carried(ROW(@)) FILTER (WHERE side = 'new') OVER so_far
                   *= scd2_engine.carried(ROW(@)) FILTER (WHERE side = 'kept') OVER so_far} AS same_overwritten
            FROM (SELECT {columns}, 'kept' AS side, at, until, n, false AS is_recalled FROM scd2_stored WHERE NOT gone
                  UNION ALL
                  SELECT {columns}, 'new', at, until, n, false FROM scd2_revised WHERE NOT gone
                  UNION ALL
                  SELECT {columns}, 'source', at, NULL, NULL, {is_recalled} FROM {events} WHERE NOT gone) sides
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, side ROWS UNBOUNDED PRECEDING)
        )$sql$,
        'events', CASE job.strategy WHEN 'dumps' THEN 'scd2_with_gone' ELSE 'scd2_winners' END,
        'is_recalled', CASE job.strategy WHEN 'dumps' THEN 'bucket IN (SELECT bucket FROM scd2_gone_dumps)'
                                         ELSE 'false' END);
END $$;

-- Judges each version by the last row that the source has of it. "gaps" are those in which rows have folded.
CREATE FUNCTION scd2_engine.stage_lost_values(job scd2_engine.job, shape scd2_engine.shape, gaps scd2_engine.gap[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_last_rows AS MATERIALIZED (
            SELECT *
            FROM (SELECT *, lead(at) OVER (PARTITION BY {keys}, new_at ORDER BY at, side) IS NULL AS is_last,
                         -- The last version that has taken over a part of this stored row, with its value.
                         max(at) FILTER (WHERE side = 'new' AND at < old_until AND at < {merged_until}
                                           AND true = ANY (same_updated)) OVER (PARTITION BY old_n) AS passed_on_at
                  FROM scd2_lined_up
                  WHERE side <> 'kept' AND at < new_until) members
            WHERE is_last
        ),
        scd2_unvalued AS (
            SELECT * FROM scd2_last_rows
            WHERE {reads_back} AND (side = 'new' OR is_recalled) AND at < old_until AND at < passed_on_at
            ORDER BY {keys}, at LIMIT 1
        ),
        scd2_revalued AS (
            SELECT range_agg(tsrange(scd2_engine.instant(at), scd2_engine.instant(least(new_until, old_until)),
                                     CASE WHEN scd2_engine.instant(at) < {ties_until} THEN '[)' ELSE '()' END))
                   AS times
            FROM scd2_last_rows
            WHERE side = 'source' AND NOT is_recalled AND at < old_until
              AND (false = ANY (same_updated) OR new_at = last_at AND NOT same_overwritten)
        ),
        scd2_lost_values AS (
            SELECT scd2_engine.refuse_lost_values({key_text}, new_until::{time_type}::text) AS fails FROM scd2_unvalued
            UNION ALL
            SELECT scd2_engine.refuse_gap({target}, {time_type_name}, first)
            FROM (SELECT lower(g.times) AS first
                  FROM unnest({gaps}::scd2_engine.gap[]) WITH ORDINALITY g, scd2_revalued r
                  WHERE g.times && r.times ORDER BY g.ordinality LIMIT 1) oldest
        )$sql$,
        'reads_back', (shape.is_wide OR scd2_engine.wide_if(job) = 'false')::text,
        'merged_until', scd2_engine.instant_sql(job.merged_until, job.time_type), 'gaps', quote_literal(gaps),
        'key_text', (job.form).key_text, 'time_type', job.time_type::text, 'target', quote_literal(job.target::oid),
        'ties_until', quote_nullable((job.comparison).ties_until), 'time_type_name', quote_literal(job.time_type));
END $$;

-- All of the above. A narrow statement that changes anything before a hole gives way to a wide one, which knows more.
CREATE FUNCTION scd2_engine.lost_value_stages(job scd2_engine.job, shape scd2_engine.shape) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT shape.is_wide AND scd2_engine.has_holes(job) THEN
        RETURN ARRAY[' scd2_lost_values AS (SELECT false AS fails)'];
    END IF;
    RETURN ARRAY[scd2_engine.stage_lined_up(job),
                 scd2_engine.stage_lost_values(job, shape, scd2_engine.folded_gaps(job, (job.comparison).gaps))];
END $$;
