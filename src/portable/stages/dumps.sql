CREATE FUNCTION scd2_engine.stage_dumps() RETURNS text IMMUTABLE RETURN $stage$
-- The dumps, which no key_filter narrows. One is not complete if a source that has delivered before is missing from it.
scd2_deliveries AS MATERIALIZED (
    SELECT *, {bucket} AS bucket FROM ({deliveries}) instants
),
scd2_dumps AS MATERIALIZED (
    SELECT bucket, max(at) AS at FROM scd2_deliveries GROUP BY bucket
    HAVING array_agg(DISTINCT part) @> ARRAY(SELECT part FROM unnest({first_dumps}) WITH ORDINALITY f (since, part) WHERE since <= max(at)) -- if has_parts
)
$stage$;
