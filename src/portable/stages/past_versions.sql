-- A short cut for a run on a log that needs whole chains. Of the versions that begin before its window, only the last,
-- the "pivot", meets the source's events. Those before it are "past": they keep their events, and can only take the
-- key's overwrite_cols or be mended. So they go round the other stages.

-- May a statement take that short cut?
CREATE FUNCTION scd2_engine.skips_past(job scd2_engine.job, shape scd2_engine.shape) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan scd2_engine.plan := job.plan;
BEGIN
    RETURN job.strategy = 'log' AND NOT job.is_empty AND scd2_engine.needs_whole_chains(job, shape)
       AND isfinite(shape.window_start) IS TRUE AND NOT isfinite(job.expired_before)
       AND NOT (shape.is_wide OR shape.all_keys IS TRUE OR plan.prune OR plan.lists_all OR plan.skips_duplicates)
       AND NOT job.options ?| '{sequence_by,truncated_when}';
END $$;

-- What stage_stored adds for it, over a window that ends with the next row. A marker depends on the row before it, so
-- no row is past from there on. Nor is any if the first row's event lies in the second, as it can where they overlap.
CREATE FUNCTION scd2_engine.past_columns_sql(job scd2_engine.job, shape scd2_engine.shape) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN concat_ws(' AND ',
        ', row_number() OVER chain AS position, lead(starts, 1, ''infinity'') OVER chain < '
            || scd2_engine.instant_sql(shape.window_start, job.time_type),
        CASE WHEN job.roles ? 'is_deleted' THEN 'NOT bool_or(gone) OVER chain' END,
        CASE WHEN (job.mapping).holds_events THEN
            '(first_value(event_at) OVER chain >= nth_value(starts, 2) OVER chain) IS NOT TRUE' END) || ' AS is_past';
END $$;

-- A query for the past rows that change, with the columns of scd2_compared. "n - position" is the same for all rows of
-- a key. Every past row has a pivot; the full join only rules out a nested loop.
CREATE FUNCTION scd2_engine.past_changes_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts      text := 's.starts';
    number      text := 'NULL::bigint';
    join_pivots text := '';
BEGIN
    IF job.options ? 'first_valid_from' AND (job.mapping).stores_first THEN
        starts := 'CASE s.position WHEN 1 THEN least(s.at, s.first_start) ELSE s.starts END';
    END IF;
    IF job.roles ? 'version_number' THEN
        number := 'coalesce(s.first_number, 1) + s.position - 1';
    END IF;
    IF scd2_engine.has_slots(job.slots, 'overwritten') THEN
        join_pivots := 'FULL JOIN (SELECT * FROM scd2_pairs WHERE is_pivot) p ON p.chain = s.n - s.position';
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT {columns}, at, false, false, until, starts, number, {old}, is_replaced, is_stale
        FROM (SELECT {keys|s.@}{not_listed:, s.@}{updated:, s.@}{overwritten:, p.@}, s.at,
                     least(s.until, s.next_starts) AS until, {starts} AS starts, {number} AS number,
                     {old|@source AS @},
                     ROW({overwritten|p.@})::record *<> ROW({overwritten|s.@})::record AS is_replaced,
                     NOT s.is_sound OR {number} IS DISTINCT FROM s.old_number AS is_stale
              FROM (SELECT * FROM scd2_whole_chains WHERE is_past) s {join_pivots}) past
        WHERE is_replaced OR starts <> old_starts OR until <> old_until OR is_stale$sql$,
        'starts', starts, 'number', number, 'join_pivots', join_pivots);
END $$;
