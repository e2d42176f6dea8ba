    SELECT t.* FROM scd2_keys k CROSS JOIN LATERAL (
        SELECT {stored_row} FROM {target} source WHERE {match} AND {within}
        UNION ALL SELECT {stored_row} FROM {target} source WHERE {match} AND {valid_from} IS NULL -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE {match} AND {valid_from} < {window_start} AND {valid_from} < {until} -- if has_start
                   ORDER BY {keys|@stored DESC}, {valid_from} DESC FETCH FIRST ROW WITH TIES) -- if has_start
        UNION ALL (SELECT {stored_row} FROM {target} source WHERE {match} AND {valid_from} >= {window_end} AND {valid_from} < {until} -- if has_end
                   ORDER BY {keys|@stored}, {valid_from} FETCH FIRST ROW WITH TIES) -- if has_end
    ) t WHERE k.null_pattern = {pattern}
    UNION ALL
