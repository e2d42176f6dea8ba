-- A WITH clause whose item scd2_problems has what is wrong with the stored chains: the key, "problem", "at" and
-- "detail". It needs no source. "reach" is the furthest end of the rows before.
CREATE FUNCTION scd2_engine.problems_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    number        text := 'NULL::bigint';
    duplicate_ids text := '';
BEGIN
    IF job.roles ? 'version_number' THEN
        number := 'coalesce(first_value(old_number) OVER earlier,
                            CASE WHEN row_number() OVER earlier = 1 THEN old_number END, 1)
                   + row_number() OVER earlier - 1';
    END IF;
    IF job.roles ? 'scd_id' THEN
        duplicate_ids := scd2_engine.render(job.slots, $sql$
            UNION ALL
            SELECT {keys|@stored}, 'duplicate_scd_id', {valid_from}, format('Another row has the id %s too.', {id})
            FROM {target} source
            WHERE {id} IN (SELECT {id} FROM {target} source GROUP BY 1 HAVING count(*) > 1)$sql$,
            'valid_from', (job.form).valid_from, 'target', (job.form).target,
            'id', scd2_engine.role_sql(job, 'scd_id'));
    END IF;

    RETURN scd2_engine.render(job.slots, $sql$
        WITH irregular AS (
            SELECT * FROM (
                SELECT *, lag(starts) OVER earlier = starts AS is_duplicate,
                       max(until) FILTER (WHERE starts < until) OVER earlier AS reach,
                       lead(CASE WHEN starts < until THEN starts ELSE '-infinity' END, 1, 'infinity')
                           OVER earlier AS next_starts,
                       {number} AS number
                FROM (SELECT {keys|@stored AS @}, {bookkeeping} FROM {target} source) r
                WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts
                                   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) chains
            WHERE is_duplicate OR (starts < until) IS NOT TRUE OR reach <> starts OR until <> next_starts
               OR NOT is_sound OR is_unreadable OR number IS DISTINCT FROM old_number
        ),
        scd2_problems AS (
            SELECT {keys}, p.*
            FROM (SELECT *, scd2_engine.carried(starts) FILTER (WHERE starts < until AND (until < reach) IS NOT TRUE)
                                OVER earlier AS furthest,
                         max(until) FILTER (WHERE starts < until) OVER (PARTITION BY {keys}) AS last_until,
                         bool_or(next_starts = 'infinity' AND starts < until) OVER (PARTITION BY {keys}) AS ends_here
                  FROM irregular
                  WINDOW earlier AS (PARTITION BY {keys} ORDER BY starts
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r,
                 LATERAL ({findings}) p (problem, at, detail)
            {duplicate_ids}
        )
        $sql$,
        'number', number, 'bookkeeping', (job.form).bookkeeping, 'target', (job.form).target,
        'findings', scd2_engine.findings_sql(job), 'duplicate_ids', duplicate_ids);
END $$;

-- A query for the problems of one irregular row. The tests of a role that is not in use are never true.
CREATE FUNCTION scd2_engine.findings_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        SELECT 'duplicate', starts, 'Another version of the key begins at the same instant.'
        WHERE is_duplicate
        UNION ALL
        SELECT 'empty_interval', starts,
               CASE WHEN starts IS NULL OR until = '-infinity' THEN 'It has no start, or ends at -infinity.'
                    ELSE format('It ends at %s.', until::{time_type}) END
        WHERE (starts < until) IS NOT TRUE
        UNION ALL
        SELECT 'multiple_open', starts, format('The version from %s is open too.', furthest::{time_type})
        WHERE starts < until AND reach = 'infinity' AND until = 'infinity'
        UNION ALL
        SELECT 'overlap', furthest, format('It lasts beyond %s, where another version begins.', starts::{time_type})
        WHERE starts < until AND reach > starts AND furthest <> starts AND least(reach, until) < 'infinity'
        UNION ALL
        SELECT 'gap', furthest, format('No version is valid from %s to %s.', reach::{time_type}, starts::{time_type})
        WHERE NOT {can_delete} AND starts < until AND reach < starts
        UNION ALL
        SELECT 'gap', starts, format('No version is valid from %s on.', until::{time_type})
        WHERE NOT {can_delete} AND until = last_until AND until < 'infinity' AND starts < until
          AND (next_starts = 'infinity' OR ends_here)
        UNION ALL
        SELECT 'wrong_value', starts, format('Column "%s" does not say that it is %s.', {is_current},
                                             CASE until WHEN 'infinity' THEN 'open' ELSE 'closed' END)
        WHERE NOT is_sound AND starts < until
        UNION ALL
        SELECT 'wrong_value', starts, format('Column "%s" is neither true nor false.', {is_deleted})
        WHERE is_unreadable AND starts < until
        UNION ALL
        SELECT 'wrong_value', starts, format('Column "%s" should be %s.', {version_number}, number)
        WHERE number IS DISTINCT FROM old_number$sql$,
        'time_type', job.time_type::text, 'can_delete', job.can_delete::text,
        'is_current', quote_nullable(job.roles ->> 'is_current'),
        'is_deleted', quote_nullable(job.roles ->> 'is_deleted'),
        'version_number', quote_nullable(job.roles ->> 'version_number'));
END $$;

-- A WITH clause whose item scd2_problems has the differences from the source, which a full refresh would write.
CREATE FUNCTION scd2_engine.differences_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_renumbered text := CASE WHEN job.roles ? 'version_number' THEN 'number <> old_number' ELSE 'false' END;
    has_duplicate text := 'false';
BEGIN
    job := scd2_engine.plan_run(job, full_refresh => true);
    job.plan.skips_duplicates := true;
    IF NOT job.is_empty THEN
        has_duplicate := scd2_engine.render(job.slots,
            'EXISTS (SELECT FROM scd2_stored s
                     WHERE starts = next_starts AND {keys&ARRAY[s.@] = ARRAY[scd2_shown.@]})');
    END IF;
    RETURN scd2_engine.preview(job) || scd2_engine.render(job.slots, $sql$,
        scd2_problems AS (
            SELECT {keys}, CASE kind WHEN 'insert' THEN 'missing' WHEN 'delete' THEN 'extra' ELSE 'different' END
                           AS problem,
                   coalesce(old_starts, starts) AS at,
                   CASE WHEN kind = 'insert' THEN 'The source has this version, and the target does not.'
                        WHEN kind = 'delete' THEN 'The target has this version, and the source does not.'
                        WHEN starts <> old_starts THEN format('By the source it begins at %s.', starts::{time_type})
                        {written:
                        WHEN ROW((version).@name)::record *<> ROW((stored).@name)::record
                            THEN 'The source has another value in column "' || @label || '".'}
                        WHEN until = old_until AND {is_renumbered}
                            THEN format('By the source its number is %s.', number)
                        WHEN until = old_until THEN 'The source differs on whether it is a deletion.'
                        WHEN until = 'infinity' THEN 'By the source it is open.'
                        ELSE format('By the source it ends at %s.', until::{time_type}) END AS detail
            FROM scd2_shown
            WHERE NOT (kind IN ('shrink', 'grow') AND until = old_until AND NOT ({is_renumbered}))
              AND NOT (kind = 'renew' AND action = 'delete')
              AND NOT {has_duplicate}
            ORDER BY {keys}, kind = 'replace', 3
        )
        $sql$,
        'time_type', job.time_type::text, 'is_renumbered', is_renumbered, 'has_duplicate', has_duplicate);
END $$;
