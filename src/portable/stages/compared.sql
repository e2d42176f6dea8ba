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
)
