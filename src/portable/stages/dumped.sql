CREATE FUNCTION scd2_engine.stage_dumped() RETURNS text IMMUTABLE RETURN $stage$
-- A key that a complete dump lacks is deleted there.
scd2_dumped AS (
    SELECT DISTINCT ON ({keys}, bucket) {columns}, at, gone, bucket, merged, is_source, n, follows, tie, is_alone,
           bucket IN (SELECT bucket FROM scd2_dumps) AS is_complete, is_pruned
    FROM (SELECT *, false AS is_absent FROM {input}
          UNION ALL -- if deletes_missing
          SELECT {keys}{values:, NULL::@type}, at, true, bucket, {merged}, true, NULL, false, NULL, false, false, false, true -- if deletes_missing
          FROM (SELECT {keys} FROM {input} UNION SELECT {keys} FROM scd2_stored) k -- if deletes_missing
          CROSS JOIN scd2_dumps -- if deletes_missing and not scope
          JOIN (SELECT DISTINCT {scope|@ AS scope_@}, scd2_dumps.* FROM scd2_deliveries JOIN scd2_dumps USING (bucket)) d -- if deletes_missing and scope
              ON {scope&ARRAY[@] = ARRAY[scope_@]} -- if deletes_missing and scope
    ) events
    ORDER BY {keys}, bucket, is_absent
)
$stage$;
