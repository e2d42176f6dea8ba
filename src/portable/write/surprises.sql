-- Refuses staged changes that would rewrite old versions unasked, or that need rows which are gone. learn/watch.sql
-- says what to look for. Only the check of periods reads a source row.

-- The oldest version before old_before that keeps its instant and gets other values. Columns that take their values
-- from other rows change in old versions by design.
CREATE FUNCTION scd2_engine.first_rewrite(job scd2_engine.job, OUT column_name text, OUT key text, OUT starts text)
LANGUAGE plpgsql AS $$
DECLARE
    slots scd2_engine.slot[] := ARRAY(SELECT s FROM unnest(job.slots) s
                                      WHERE s.groups @> '{written,present,not_listed,not_partial}');
BEGIN
    EXECUTE scd2_engine.render(slots, $sql$
        SELECT column_name, {key_text} COLLATE "C" AS key, at::{time_type}::text AS starts
        FROM pg_temp.scd2_changes c,
             LATERAL (SELECT CASE WHEN {is_marker} THEN NULL::text
                                  {written: WHEN ROW(c.@)::record *<> ROW(@stored)::record THEN @label} END
                      FROM {target} source
                      WHERE source.ctid = c.place AND source.tableoid = c.place_table OFFSET 0) t (column_name)
        WHERE kind IN ('replace', 'renew') AND NOT gone AND at = old_at AND at < {old_before}
          AND column_name IS NOT NULL
        ORDER BY at, 2 LIMIT 1$sql$,
        'key_text', (job.form).key_text, 'time_type', job.time_type::text, 'is_marker', (job.form).is_marker,
        'target', (job.form).target, 'old_before', scd2_engine.instant_sql((job.comparison).old_before, job.time_type))
    INTO column_name, key, starts;
END $$;

-- The time in which an event that folded against a key's old state might count against its new one. An instant at which
-- the key has a stored or a new event is no part of it, from ties_until on. Each stretch ends with a day, which keeps
-- the set small.
CREATE FUNCTION scd2_engine.restated_time(job scd2_engine.job, OUT restated tsmultirange) LANGUAGE plpgsql AS $$
DECLARE
    -- The event that ends a stretch may have inherited from the old state. And a dump that is recalled ends it, but
    -- cannot give back the update_cols before it.
    takes_end boolean := scd2_engine.has_slots(job.slots, 'inherited')
                         OR job.strategy = 'dumps' AND (job.source).updated <> '{}';
    -- Before this, a log's earlier rows of the bucket may have left values behind, or have some to give.
    whole_until timestamp := CASE WHEN job.strategy <> 'log' THEN NULL
                                  WHEN scd2_engine.has_lists(job) THEN 'infinity'
                                  WHEN scd2_engine.inherits(job) THEN (job.comparison).ties_until END;
BEGIN
    EXECUTE scd2_engine.render(job.slots, $sql$
        WITH scd2_sides AS (
            SELECT {columns}, true AS is_new, scd2_engine.instant(at) AS starts, scd2_engine.instant(until) AS ends
            FROM pg_temp.scd2_changes WHERE NOT gone AND at < until
            UNION ALL
            SELECT t.*, false, scd2_engine.instant(old_at), scd2_engine.instant(old_until)
            FROM pg_temp.scd2_changes c,
                 LATERAL (SELECT {columns|@stored} FROM {target} source
                          WHERE source.ctid = c.place AND source.tableoid = c.place_table AND NOT {is_marker}
                          OFFSET 0) t
            WHERE old_at < old_until
        ), scd2_states AS (
            SELECT {keys}, coalesce(range_agg(tsrange(starts, ends)) FILTER (WHERE is_new), tsmultirange()) AS new,
                   coalesce(range_agg(tsrange(starts, ends)) FILTER (WHERE NOT is_new), tsmultirange()) AS old,
                   range_agg(tsmultirange(tsrange(starts, starts + '1 us'), tsrange(ends, ends + '1 us'))) AS edges
            FROM scd2_sides GROUP BY {keys}{state}
        ), scd2_keys AS (
            SELECT range_agg(new) AS new, range_agg(old) AS old,
                   range_agg(new * old) + range_agg(edges) * tsmultirange(tsrange($4, NULL)) AS same
            FROM scd2_states GROUP BY {keys}
        )
        SELECT range_agg(tsrange(CASE WHEN lower(r) < $6 THEN (scd2_engine.bucket(lower(r), $1, $7)).starts
                                      ELSE lower(r) END,
                                 (scd2_engine.bucket(upper(r) - $5, $1, 'day')).ends))
        FROM scd2_keys,
             unnest(CASE WHEN $2 THEN new ELSE new * old END + CASE WHEN $3 THEN old - new ELSE new * old END - same) r
        $sql$,
        'target', (job.form).target, 'is_marker', (job.form).is_marker,
        'state', scd2_engine.render(job.slots,
            CASE WHEN job.tracks THEN '{tracked:, @plain}' ELSE '{inherited:, @plain}' END))
    INTO restated
    USING job.time_type, job.can_delete OR scd2_engine.inherits(job), job.tracks OR scd2_engine.inherits(job),
          greatest((job.comparison).ties_until, whole_until),
          CASE WHEN takes_end THEN interval '0' ELSE interval '1 us' END, whole_until, job.grain;
END $$;

-- The starts, in some time, of stored versions that only their own rows could settle. Such a version repeats a late one
-- now. Or a deletion has taken its place, and it took the overwrite_cols before it.
CREATE FUNCTION scd2_engine.doubted_time(job scd2_engine.job, within tsmultirange, OUT doubted tsmultirange)
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT job.tracks AND (job.source).overwritten = '{}' THEN
        RETURN;
    END IF;
    EXECUTE scd2_engine.render(job.slots, $sql$
        WITH scd2_ends AS (
            SELECT {columns}, until FROM pg_temp.scd2_changes
            WHERE {tracks} AND NOT gone AND at < until AND scd2_engine.instant(until) <@ $1
        ), scd2_sides AS (
            SELECT {columns}, until AS edge, 'ends' AS side FROM scd2_ends
            UNION ALL
            SELECT {columns}, at, 'begins' FROM pg_temp.scd2_changes WHERE NOT gone AND at = old_at AND at < until
            UNION ALL
            SELECT {columns|@stored}, {valid_from}, 'begins' FROM {target} source
            WHERE {valid_from} IN (SELECT until FROM scd2_ends) AND NOT {is_marker}
              AND NOT EXISTS (SELECT FROM pg_temp.scd2_changes c
                              WHERE c.place = source.ctid AND c.place_table = source.tableoid)
            UNION ALL
            SELECT t.*, old_until, 'ended' FROM pg_temp.scd2_changes c, LATERAL ({old_version}) t
        )
        SELECT range_agg(tsrange(scd2_engine.instant(edge), scd2_engine.instant(edge), '[]'))
        FROM (SELECT edge FROM scd2_sides GROUP BY edge, {keys}{tracked:, @plain}
              HAVING bool_or(side = 'ends') AND bool_or(side = 'begins') AND NOT bool_or(side = 'ended')
              UNION ALL
              SELECT old_at
              FROM pg_temp.scd2_changes c, LATERAL ({old_version}) t,
                   scd2_engine.bucket(scd2_engine.instant(old_at), $2, $3) b
              WHERE {overwrites}
                AND NOT EXISTS (SELECT FROM pg_temp.scd2_changes n
                                WHERE NOT n.gone AND scd2_engine.instant(n.at) < b.ends
                                  AND scd2_engine.instant(n.until) >= b.ends
                                  AND {keys&ARRAY[n.@] = ARRAY[c.@]})) edges$sql$,
        'target', (job.form).target, 'is_marker', (job.form).is_marker, 'valid_from', (job.form).valid_from,
        'tracks', job.tracks::text, 'overwrites', (job.strategy = 'log' AND (job.source).overwritten <> '{}')::text,
        'old_version', scd2_engine.render(job.slots, $sql$
            SELECT {columns|@stored} FROM {target} source
            WHERE source.ctid = c.place AND source.tableoid = c.place_table AND NOT {is_marker} OFFSET 0$sql$,
            'target', (job.form).target, 'is_marker', (job.form).is_marker))
    INTO doubted USING within, job.time_type, job.grain;
END $$;

-- Refuses a late row that needs the rows which a gap has lost. "first" is the oldest time that the gap had.
CREATE FUNCTION scd2_engine.refuse_gap(target regclass, time_type regtype, first timestamp) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.refuse_lost_rows(target, scd2_engine.to_clock(scd2_engine.to_utc(first, time_type))::date::text);
END $$;

-- Those of some gaps in which rows may have folded. No row of a day has if the target has as many rows that begin there
-- as the day ever had. A marker does not keep its row's rank.
CREATE FUNCTION scd2_engine.folded_gaps(job scd2_engine.job, INOUT gaps scd2_engine.gap[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF coalesce(cardinality(gaps), 0) = 0 THEN
        gaps := '{}';
        RETURN;
    END IF;
    job.grain := 'day';
    EXECUTE scd2_engine.render(job.slots, $sql$
        SELECT coalesce(array_agg($1[g.ordinality] ORDER BY g.ordinality), ARRAY[]::scd2_engine.gap[])
        FROM unnest($1) WITH ORDINALITY g
        LEFT JOIN (SELECT (scd2_engine.bucket(scd2_engine.instant(min(at)), $2, 'day')).starts, count(*) AS rows
                   FROM (SELECT {valid_from}::{clock} AS at FROM {target} source
                         WHERE {is_within} AND NOT ({hides_rank})) r
                   GROUP BY {day}) stored ON stored.starts = lower(g.day)
        WHERE (stored.rows >= g.rows_ever) IS NOT TRUE$sql$,
        'valid_from', (job.form).valid_from, 'clock', (job.form).clock, 'target', (job.form).target,
        'day', scd2_engine.bucket_sql(job),
        'hides_rank', CASE WHEN job.options ?| '{order_by,sequence_by,truncated_when}' THEN (job.form).is_marker
                           ELSE 'false' END,
        'is_within', scd2_engine.ranges_sql((job.form).valid_from, job.time_type,
            (SELECT tsmultirange(range_merge(range_agg(g.day))) FROM unnest(gaps) g)))
    INTO gaps USING gaps, job.time_type;
END $$;

-- Refuses a change of state in such a gap, and a doubted version in any.
CREATE FUNCTION scd2_engine.check_gaps(job scd2_engine.job) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    restated tsmultirange := coalesce(scd2_engine.restated_time(job), '{}') + scd2_engine.truncated_time(job);
    doubted  tsmultirange := scd2_engine.doubted_time(job,
        (SELECT range_agg(g.times) FROM unnest((job.comparison).gaps) g));
    gaps     scd2_engine.gap[] := scd2_engine.folded_gaps(job,
        ARRAY(SELECT ROW(g.day, g.times, CASE WHEN g.times && doubted THEN NULL ELSE g.rows_ever END)::scd2_engine.gap
              FROM unnest((job.comparison).gaps) g WHERE g.times && restated OR g.times && doubted));
BEGIN
    IF cardinality(gaps) > 0 THEN
        PERFORM scd2_engine.refuse_gap(job.target, job.time_type, lower(gaps[1].times));
    END IF;
END $$;

-- Judges the staged changes, before they are written. Under force, it notes in job.state what that settles.
CREATE FUNCTION scd2_engine.check_surprises(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    rewrite   record;
    can_drift boolean;
BEGIN
    IF lower((job.plan).ranges) < (job.comparison).old_before THEN
        can_drift := scd2_engine.can_drift(job);
        IF can_drift OR job.state -> 'slices' ? 'unfollowed' THEN
            rewrite := scd2_engine.first_rewrite(job);
            IF rewrite.key IS NOT NULL AND (job.plan).force THEN
                job.state := scd2_engine.with_settled(job.state, 'old_versions', 'follow the source');
            ELSIF rewrite.key IS NOT NULL THEN
                PERFORM scd2_engine.refuse_rewrite(job.target, rewrite.column_name, rewrite.key, rewrite.starts,
                                                   can_drift);
            END IF;
        END IF;
    END IF;
    -- Periods have no slices, so this goes by how many stored rows the run alters. See sql/catch_up/wiped_columns.sql.
    IF job.strategy = 'periods' AND NOT ((job.plan).force OR (job.plan).full_refresh) THEN
        PERFORM scd2_engine.refuse_wiped_columns(job.target, scd2_engine.reading_of(job), '{[-infinity,infinity]}')
        WHERE scd2_engine.exists_row('(SELECT FROM pg_temp.scd2_changes WHERE kind <> ''insert'' OFFSET 9) c', 'true');
    END IF;
    IF cardinality((job.comparison).gaps) > 0 THEN
        PERFORM scd2_engine.check_gaps(job);
    END IF;
END $$;
