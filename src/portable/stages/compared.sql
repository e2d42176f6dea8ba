CREATE FUNCTION scd2_engine.stage_compared() RETURNS text IMMUTABLE RETURN $stage$
-- The difference between the new chains and the stored rows.
scd2_compared AS (
    SELECT * FROM (
        SELECT {columns|CASE WHEN v.at IS NULL THEN s.@ ELSE v.@ END AS @}, v.at, coalesce(v.gone, s.gone) AS gone, v.is_source, v.until,
               v.starts, -- if not first_valid_from
               -- A first start stays if the key had versions that expired. Expired time is not taken anew, but a start may stay in it. -- if first_valid_from
               CASE WHEN v.ordinal > 1 OR v.gone OR v.at IS NULL THEN v.at -- if first_valid_from
                    WHEN NOT (v.is_source OR {stores_first}) OR bool_or(s.is_oldest AND isfinite({expired}) AND (s.gone OR s.at <= {expired} -- if first_valid_from
                             OR greatest(coalesce(s.first_start, 'infinity'), {expired}) < s.starts)) OVER same_key -- if first_valid_from
                    THEN CASE WHEN v.at = min(s.at) OVER same_key THEN min(s.starts) OVER same_key ELSE v.at END -- if first_valid_from
                    ELSE least(v.at, greatest(coalesce(v.first_start, 'infinity'), least({expired}, min(s.starts) OVER same_key))) END AS starts, -- if first_valid_from
               coalesce(max(s.first_number) OVER same_key, 1) + v.ordinal - 1 AS number, -- if version_number
               NULL::bigint AS number, -- if not version_number
               {old|@source AS @},
               CASE WHEN v.is_source OR {rewrites_stored} THEN v.at <> s.at OR v.gone <> s.gone OR ROW({written|v.@})::record *<> ROW({written|s.@})::record
                    END AS is_replaced, s.is_sound
        FROM {input} v FULL JOIN scd2_stored s USING (n) WINDOW same_key AS (PARTITION BY {keys|coalesce(v.@, s.@)})) pairs,
        LATERAL (SELECT NOT is_sound
                        OR number IS DISTINCT FROM old_number -- if version_number
        ) checked (is_stale)
    WHERE at IS NULL OR place IS NULL OR is_replaced OR starts <> old_starts OR until <> old_until OR is_stale
       OR true -- if lists_all
)
$stage$;
