-- The stages that find what must be written. A change has the new version's "at", "starts" and "until", and the stored
-- row's "old_starts", "old_until" and "place", which is its ctid. "at" is NULL if there is no new version, and "place"
-- if there is no stored row. Its "kind" is one of:
--
--   insert    a new version                       shrink   the row ends earlier, or a closed row's flag is mended
--   delete    a row that has no version left      grow     any other change of its end, flag or number
--   replace   the row's values or start change    renew    a delete and an insert, since an identity column changes
--   keep      no change; only under plan.lists_all

-- Where a new version "v" starts under first_valid_from. A first start stays if the key had versions that expired.
-- No time before expired_before is taken anew, but a start may stay there. "skipped" counts the key's past versions.
CREATE FUNCTION scd2_engine.first_start_sql(job scd2_engine.job, shape scd2_engine.shape, skipped text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        CASE WHEN v.ordinal + {skipped} > 1 OR v.gone OR v.at IS NULL THEN v.at
             WHEN NOT (v.is_source OR {stores_first})
                  OR bool_or(s.is_oldest AND isfinite({expired_before})
                             AND (s.gone OR s.at <= {expired_before}
                                  OR greatest(coalesce(s.first_start, 'infinity'), {expired_before}) < s.starts))
                     OVER same_key
                 THEN CASE WHEN v.at = min(s.at) OVER same_key THEN min(s.starts) OVER same_key ELSE v.at END
             ELSE least(v.at, greatest(coalesce(v.first_start, 'infinity'),
                                       least({expired_before}, min(s.starts) OVER same_key))) END$sql$,
        'stores_first', (job.mapping).stores_first::text, 'expired_before', shape.expired_before, 'skipped', skipped);
END $$;

-- The difference between the new chains "v" and the stored rows "s".
CREATE FUNCTION scd2_engine.stage_compared(job scd2_engine.job, shape scd2_engine.shape, input text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    starts   text := 'v.starts';
    number   text := 'NULL::bigint';
    is_stale text := 'NOT is_sound';
    skipped  text := '0';
    pivots   text := '';
    past     text := '';
BEGIN
    IF scd2_engine.skips_past(job, shape) THEN
        skipped := 'coalesce(min(s.position) OVER same_key - 1, 0)';
        pivots := format(', s.n - s.position AS chain, s.position > 1 AND s.position = %s + 1 AS is_pivot', skipped);
        past := 'UNION ALL' || scd2_engine.past_changes_sql(job);
    END IF;
    IF job.options ? 'first_valid_from' THEN
        starts := scd2_engine.first_start_sql(job, shape, skipped);
    END IF;
    IF job.roles ? 'version_number' THEN
        number := 'coalesce(max(s.first_number) OVER same_key, 1) + v.ordinal - 1 + ' || skipped;
        is_stale := is_stale || ' OR number IS DISTINCT FROM old_number';
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_pairs AS (
            SELECT {columns|CASE WHEN v.at IS NULL THEN s.@ ELSE v.@ END AS @}, v.at,
                   coalesce(v.gone, s.gone) AS gone, v.is_source, v.until, {starts} AS starts, {number} AS number,
                   {old|@source AS @}, s.is_sound,
                   CASE WHEN v.is_source OR {rewrites_stored}
                        THEN v.at <> s.at OR v.gone <> s.gone
                             OR ROW({written|v.@})::record *<> ROW({written|s.@})::record END AS is_replaced{pivots}
            FROM {input} v FULL JOIN scd2_stored s USING (n)
            WINDOW same_key AS (PARTITION BY {keys|coalesce(v.@, s.@)})
        ),
        scd2_compared AS (
            SELECT {columns}, at, gone, is_source, until, starts, number, {old}, is_replaced, is_stale
            FROM scd2_pairs, LATERAL (SELECT {is_stale}) checked (is_stale)
            WHERE at IS NULL OR place IS NULL OR is_replaced OR starts <> old_starts OR until <> old_until OR is_stale
               OR {lists_all}
            {past}
        )$sql$,
        'input', input, 'starts', starts, 'number', number, 'is_stale', is_stale, 'pivots', pivots, 'past', past,
        'rewrites_stored', (scd2_engine.has_lists(job) OR job.roles ? 'is_deleted')::text,
        'lists_all', (job.plan).lists_all::text);
END $$;

-- A row that would be deleted serves for an insert that overlaps it and has the same tracked values. Such rows are
-- neighbours in time, and of a stretch of them the first two pair off, then the next two.
CREATE FUNCTION scd2_engine.stage_paired(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_leftovers AS (
            SELECT *, (row_number() OVER alike - max(CASE WHEN NOT meets THEN position END) OVER alike) % 2 = 1
                      AS is_second
            FROM (SELECT *, row_number() OVER alike AS position,
                         (lag(at IS NULL) OVER alike <> (at IS NULL)
                          AND lag(coalesce(until, old_until)) OVER alike > coalesce(starts, old_starts))
                         IS TRUE AS meets
                  FROM scd2_compared
                  WHERE (at IS NULL OR place IS NULL) AND EXISTS (SELECT FROM scd2_compared WHERE at IS NULL)
                  WINDOW alike AS (PARTITION BY {likeness} ORDER BY coalesce(starts, old_starts))) neighbours
            WINDOW alike AS (PARTITION BY {likeness} ORDER BY position)
        ),
        scd2_paired AS (
            SELECT {columns}, at, gone, is_source, starts, until, number, is_replaced, is_stale, {old}
            FROM scd2_compared
            WHERE at IS NOT NULL AND (place IS NOT NULL OR NOT EXISTS (SELECT FROM scd2_compared WHERE at IS NULL))
            UNION ALL
            SELECT {columns}, at, gone, is_source, starts, until, number, true, true, {old|coalesce(@, partner_@)}
            FROM (SELECT *, is_second OR lead(is_second, 1, false) OVER alike AS has_partner,
                         {old|CASE WHEN is_second THEN lag(@) OVER alike
                                   WHEN lead(is_second) OVER alike THEN lead(@) OVER alike END AS partner_@}
                  FROM scd2_leftovers
                  WINDOW alike AS (PARTITION BY {likeness} ORDER BY position)) partners
            WHERE at IS NOT NULL OR NOT has_partner
        )$sql$,
        'likeness', scd2_engine.render(job.slots, '{keys}, gone{alike:, @plain}'));
END $$;

-- What each difference takes, as a step of the write. Rows lose a wrong flag before others gain it.
CREATE FUNCTION scd2_engine.stage_changes(job scd2_engine.job, input text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    renew text := '';
BEGIN
    -- An identity column cannot be updated.
    IF scd2_engine.has_slots(job.slots, 'identities') THEN
        renew := scd2_engine.render(job.slots, $sql$WHEN old_identities <> ROW({identities})::text THEN 'renew'$sql$);
    END IF;
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_changes AS (
            SELECT *, CASE WHEN at IS NULL THEN 'delete'
                           WHEN place IS NULL THEN 'insert'
                           {renew}
                           WHEN is_replaced OR starts <> old_starts THEN 'replace'
                           {renumber}
                           WHEN until < old_until OR until = old_until AND is_stale AND until < 'infinity' THEN 'shrink'
                           {keep}
                           ELSE 'grow' END AS kind
            FROM {input}
        )$sql$,
        'input', input, 'renew', renew,
        'renumber', scd2_engine.only_if(job.roles ? 'version_number',
            $sql$WHEN until = old_until AND number <> old_number THEN 'grow'$sql$),
        'keep', scd2_engine.only_if((job.plan).lists_all,
            $sql$WHEN until = old_until AND NOT is_stale THEN 'keep'$sql$));
END $$;

-- The changes where the target is empty.
CREATE FUNCTION scd2_engine.stage_inserts(job scd2_engine.job, input text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.render(job.slots, $sql$
        scd2_changes AS (
            SELECT {columns}, at, gone, is_source, starts, until, ordinal AS number, {old|NULL::@type AS @},
                   'insert' AS kind
            FROM {input}
        )$sql$,
        'input', input);
END $$;
