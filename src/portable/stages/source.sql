CREATE FUNCTION scd2_engine.stage_source() RETURNS text IMMUTABLE RETURN $stage$
-- The source's rows, in the target's types. Every event has these columns.
scd2_source_rows AS NOT MATERIALIZED (
    SELECT *, {source_bucket} AS bucket, {source_merged} AS merged, true AS is_source, NULL::bigint AS n, false AS follows
    FROM (SELECT {columns|@source AS @}, {time}::{clock} AS at, {deleted_when} IS TRUE AS gone
          FROM {source} WHERE {read} AND {source_filter}) typed
)
$stage$;
