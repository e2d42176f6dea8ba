CREATE FUNCTION scd2_engine.stage_revised() RETURNS text IMMUTABLE RETURN $stage$
-- Every version gets the overwrite_cols of the key's last event, and the update_cols of the last one that folded into it.
-- An event that is no version and would not fold has not been merged yet, and does not count. After a prune,
-- one that corrects a version's own event does count for partial columns, whose stored values may have lost their source.
scd2_revised AS (
    SELECT * FROM (
        SELECT {keys}{not_listed:, @}
               {full_overwritten:, scd2_engine.carried(@) FILTER (WHERE counts) OVER whole_key AS @}
               {full_updated:, scd2_engine.carried(@) FILTER (WHERE counts) OVER same_version AS @}
               {partial_overwritten:, scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER whole_key AS @}
               {partial_updated:, scd2_engine.carried(@) FILTER (WHERE counts OR corrects) OVER same_version AS @},
               at, gone, is_source, n, until, starts, ordinal, is_version
        FROM (
            SELECT *, count(*) FILTER (WHERE is_version AND NOT gone) OVER so_far AS version_no,
                   {prunes} AND NOT is_version AND scd2_engine.carried(CASE WHEN NOT gone THEN {bucket} END) FILTER (WHERE is_version) OVER so_far = {bucket} AS corrects,
                   CASE WHEN is_version THEN NOT gone OR is_first
                        ELSE coalesce(nullif(scd2_engine.carried(until) FILTER (WHERE is_version AND NOT gone) OVER so_far, 'infinity') > at, true)
                             AND scd2_engine.carried(ROW({tracked|@plain})) FILTER (WHERE is_version) OVER so_far = ROW({tracked|@plain})::record END AS counts
            FROM (SELECT {columns}, at, gone, is_source, n, until, starts, true AS is_version, ordinal, ordinal = 1 AS is_first FROM {input}
                  UNION ALL
                  SELECT {columns}, at, false, true, NULL, NULL, NULL, false, NULL, false FROM {source_events} WHERE NOT gone) events
            WINDOW so_far AS (PARTITION BY {keys} ORDER BY at, is_version DESC ROWS UNBOUNDED PRECEDING)) placed
        WINDOW whole_key AS (PARTITION BY {keys} ORDER BY version_no, at, is_version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
               same_version AS (PARTITION BY {keys}, version_no ORDER BY at, is_version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ) rewritten WHERE is_version
)
$stage$;
