CREATE FUNCTION scd2_engine.stage_recalled() RETURNS text IMMUTABLE RETURN $stage$
-- Rows in expired time give no value where the key's first stored row has none, since it may have been erased. The
-- exception is a NULL in update_cols that stems from a later row which had folded into that version.
-- Only partial columns have a test for "as before", so that stands in an array, which may be empty.
scd2_with_first AS (
    SELECT *, at < {expired} AS is_expired,
           NOT gone AND at >= {expired} AND at < min(until) OVER whole_key
               AND {tracked&(ROW(@plain)::record = scd2_engine.carried(ROW(@plain)) FILTER (WHERE NOT is_source)
                                                   OVER whole_key OR true = ANY (ARRAY[@unchanged]::boolean[]))} AS is_in_first
    FROM (SELECT {columns}, at, gone, bucket, merged, is_source, n, follows, NULL::{clock} AS until FROM {input}
          UNION ALL
          (SELECT DISTINCT ON ({keys}) {columns}, at, gone, {bucket}, false, false, n, follows, until
           FROM scd2_stored ORDER BY {keys}, at)) all_rows
    WINDOW whole_key AS (PARTITION BY {keys})
),
scd2_recalled AS (
    SELECT * FROM (
        SELECT {keys}{not_listed:, @}{partial_updated:, @}{partial_overwritten:, @}
               {full_overwritten:, CASE WHEN NOT is_expired OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                                        THEN @ END AS @}
               {full_updated:, CASE WHEN NOT is_expired OR bool_or(CASE WHEN is_source THEN is_in_first AND num_nulls(@) = 1
                                                                        ELSE num_nulls(@) = 0 END) OVER whole_key
                                    THEN @ END AS @},
               at, gone, bucket, merged, is_source, n, follows
        FROM (
            SELECT {keys}{not_partial:, @}
                   {inherited:, CASE WHEN NOT is_expired OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                                     THEN @ END AS @}
                   {partial_overwritten:, CASE WHEN NOT is_expired
                                                 OR bool_or(NOT is_source AND num_nulls(@) = 0) OVER whole_key
                                               THEN @ END AS @}
                   {partial_updated:, CASE WHEN NOT is_expired OR bool_or(
                                               CASE WHEN is_source THEN is_in_first AND num_nulls(@) = 1 AND NOT @unchanged
                                                    ELSE num_nulls(@) = 0 END) OVER whole_key THEN @ END AS @},
                   at, gone, bucket, merged, is_source, n, follows, is_expired, is_in_first
            FROM scd2_with_first WINDOW whole_key AS (PARTITION BY {keys})) partials
        WINDOW whole_key AS (PARTITION BY {keys})) listed
    WHERE is_source
)
$stage$;
