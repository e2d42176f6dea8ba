CREATE FUNCTION scd2_engine.stage_deleted_by_dumps() RETURNS text IMMUTABLE RETURN $stage$
-- How many keys each dump deletes anew, if any, and of how many.
scd2_steps AS MATERIALIZED (
    SELECT bucket{scope:, @}, sum(was_gone::int - gone::int) AS growth, count(*) FILTER (WHERE is_source AND gone AND NOT is_known) AS deleted
    FROM scd2_folded GROUP BY bucket{scope:, @}
),
scd2_deleted AS (
    SELECT format('the dump of %s', (SELECT max(at)::{time_type} FROM scd2_deliveries WHERE bucket = d.bucket)) AS culprit, deleted,
           (SELECT sum(growth) FROM scd2_steps s WHERE s.bucket < d.bucket
               AND EXISTS (SELECT FROM scd2_deliveries e WHERE e.bucket = d.bucket AND {scope&ARRAY[e.@] = ARRAY[s.@]}) -- if scope
           ) AS alive
    FROM (SELECT bucket, sum(deleted) AS deleted FROM scd2_steps GROUP BY bucket HAVING sum(deleted) > 0 ORDER BY bucket) d
)
$stage$;
