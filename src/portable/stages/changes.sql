-- The difference between the new chains and the stored rows.
scd2_compared AS (
    SELECT * FROM (
        SELECT {columns|CASE WHEN v.at IS NULL THEN s.@ ELSE v.@ END AS @}, v.at, coalesce(v.gone, s.gone) AS gone, v.is_source, v.until,
               v.starts, -- if not first_valid_from
               CASE WHEN s.starts < {expired} THEN s.starts ELSE v.starts END AS starts, -- if first_valid_from
               coalesce(max(s.first_number) OVER (PARTITION BY {keys|coalesce(v.@, s.@)}), 1) + v.ordinal - 1 AS number, -- if version_number
               NULL::bigint AS number, -- if not version_number
               {old|@source AS @},
               CASE WHEN v.is_source OR {rewrites_stored} THEN v.at <> s.at OR v.gone <> s.gone OR ROW({written|v.@})::record *<> ROW({written|s.@})::record
                    END AS is_replaced, s.is_sound
        FROM {input} v FULL JOIN scd2_stored s USING (n)) pairs,
        LATERAL (SELECT NOT is_sound
                        OR number IS DISTINCT FROM old_number -- if version_number
        ) checked (is_stale)
    WHERE at IS NULL OR place IS NULL OR is_replaced OR starts <> old_starts OR until <> old_until OR is_stale
       OR true -- if lists_all
),
-- A row that would be deleted serves for an insert that overlaps it and has the same tracked values. Such
-- rows are neighbours in time, and of a stretch of them the first two pair off, then the next two.
scd2_leftovers AS (
    SELECT *, (row_number() OVER alike - max(CASE WHEN NOT meets THEN position END) OVER alike) % 2 = 1 AS is_second FROM (
        SELECT *, row_number() OVER alike AS position,
               (lag(at IS NULL) OVER alike <> (at IS NULL) AND lag(coalesce(until, old_until)) OVER alike > coalesce(starts, old_starts)) IS TRUE AS meets
        FROM scd2_compared WHERE (at IS NULL OR place IS NULL) AND EXISTS (SELECT FROM scd2_compared WHERE at IS NULL)
        WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY coalesce(starts, old_starts))) neighbours
    WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)
),
scd2_paired AS (
    SELECT {columns}, at, gone, is_source, starts, until, number, is_replaced, is_stale, {old}
    FROM scd2_compared WHERE at IS NOT NULL AND (place IS NOT NULL OR NOT EXISTS (SELECT FROM scd2_compared WHERE at IS NULL))
    UNION ALL
    SELECT {columns}, at, gone, is_source, starts, until, number, true, true, {old|coalesce(@, partner_@)}
    FROM (SELECT *, is_second OR lead(is_second, 1, false) OVER alike AS has_partner,
                 {old|CASE WHEN is_second THEN lag(@) OVER alike WHEN lead(is_second) OVER alike THEN lead(@) OVER alike END AS partner_@}
          FROM scd2_leftovers WINDOW alike AS (PARTITION BY {keys}, gone{alike:, @plain} ORDER BY position)) partners
    WHERE at IS NOT NULL OR NOT has_partner
),
scd2_changes AS (
    SELECT *, CASE WHEN at IS NULL THEN 'delete' WHEN place IS NULL THEN 'insert'
                   -- An identity column cannot be updated. -- if identities
                   WHEN old_identities <> ROW({identities})::text THEN 'renew' -- if identities
                   WHEN is_replaced OR starts <> old_starts THEN 'replace'
                   WHEN until = old_until AND number <> old_number THEN 'grow' -- if version_number
                   -- Rows lose a wrong flag before others gain it.
                   WHEN until < old_until OR until = old_until AND is_stale AND until < 'infinity' THEN 'shrink'
                   WHEN until = old_until AND NOT is_stale THEN 'keep' -- if lists_all
                   ELSE 'grow' END AS kind
    FROM scd2_paired
)
