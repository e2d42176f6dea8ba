CREATE FUNCTION scd2_engine.stage_probe() RETURNS text IMMUTABLE RETURN $stage$
    SELECT t.* FROM scd2_keys k
    -- A key's last row is often all that matters. One without a start sorts last too. -- if has_start
    CROSS JOIN LATERAL (SELECT {stored_row} FROM {target} source WHERE {match} ORDER BY {keys|@stored DESC}, {valid_from} DESC LIMIT 1) last -- if has_start
    CROSS JOIN LATERAL (SELECT last.starts IS NULL OR {is_unique} AND last.starts < least({window_start}, last.until)) only_last (suffices) -- if has_start
    CROSS JOIN LATERAL (
        SELECT {stored_row} FROM {target} source WHERE {match} -- if not has_start
        SELECT last.* WHERE only_last.suffices -- if has_start
        UNION ALL SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} AND {within} -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} -- if has_start
                   AND {valid_from} < {window_start} AND {valid_from} < {until} ORDER BY {keys|@stored DESC}, {valid_from} DESC FETCH FIRST ROW WITH TIES) -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE NOT only_last.suffices AND {match} -- if has_end
                   AND {valid_from} >= {window_end} AND {valid_from} < {until} ORDER BY {keys|@stored}, {valid_from} FETCH FIRST ROW WITH TIES) -- if has_end
    ) t WHERE k.null_pattern = {pattern}
    UNION ALL
$stage$;
