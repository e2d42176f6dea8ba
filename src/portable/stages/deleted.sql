CREATE FUNCTION scd2_engine.stage_deleted() RETURNS text IMMUTABLE RETURN $stage$
-- How many keys the run deletes, if any, and of how many.
scd2_deleted AS (
    SELECT 'the run' AS culprit, count(*) AS deleted,
           (SELECT count(*) FROM {target} source WHERE {is_open} AND NOT {is_marker}
               AND EXISTS (SELECT FROM scd2_scopes s WHERE {scope&ARRAY[s.@] = ARRAY[@stored]}) -- if scope
           ) AS alive
    FROM (SELECT {keys} FROM scd2_stored WHERE until = 'infinity' AND next_starts = 'infinity' AND NOT gone
          EXCEPT SELECT {keys} FROM scd2_versions WHERE until = 'infinity' AND NOT gone) dying
    HAVING count(*) > 0
        OR {source_is_empty} AND EXISTS (SELECT FROM scd2_stored WHERE starts >= {expired}) -- if periods and prunes
)
$stage$;
