CREATE FUNCTION scd2_engine.stage_scopes() RETURNS text IMMUTABLE RETURN $stage$
-- A missing key is deleted only if some row has its values in these columns. No key_filter narrows them.
scd2_scopes AS MATERIALIZED (SELECT DISTINCT {scope|@source AS @} FROM {source})
$stage$;
