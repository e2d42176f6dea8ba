CREATE FUNCTION scd2.versions(
    chain anyarray,
    updated_at text,
    time_zone text DEFAULT 'UTC'
) RETURNS TABLE (version anyelement, valid_from timestamptz, valid_to timestamptz)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'scd2_versions';

COMMENT ON FUNCTION scd2.versions IS 'the versions in an array from scd2.chain_agg';
