CREATE FUNCTION scd2_engine.stage_suspects() RETURNS text IMMUTABLE RETURN $stage$
-- Most keys have plain periods that are stored already. The others, and those with a NULL, are looked at closely.
scd2_suspects AS MATERIALIZED (
    SELECT DISTINCT {keys|coalesce(s.@, t.@) AS @}
    FROM (SELECT *, lead(end_before, 1, last_end) OVER (PARTITION BY {keys} ORDER BY at) AS until FROM (
              SELECT * FROM (
                  SELECT *, lag(period_end) OVER chain AS end_before, last_value(period_end) OVER chain AS last_end,
                         NOT gone AND at < period_end AND (at < lag(period_end) OVER chain) IS NOT TRUE AS is_plain,
                         {tracked&(lag(@plain) OVER chain @equal @plain OR num_nonnulls(lag(@) OVER chain, @) = 0)} AS is_same
                  FROM scd2_source_rows WINDOW chain AS (PARTITION BY {keys} ORDER BY at ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) marked
              WHERE (is_plain AND is_same AND at = end_before) IS NOT TRUE) folded) s
    FULL JOIN (SELECT {columns|@stored AS @}, {stored_form} FROM {target} source WHERE {key_filter}) t ON {keys&s.@ @equal t.@} AND s.at = t.starts
    WHERE (s.is_plain AND t.is_sound AND NOT (t.gone OR t.is_unreadable) AND s.until = t.until AND ROW({written|s.@})::record *= ROW({written|t.@})::record) IS NOT TRUE
)
$stage$;
