CREATE FUNCTION scd2_engine.stage_inserts() RETURNS text IMMUTABLE RETURN $stage$
scd2_changes AS (
    SELECT {columns}, at, gone, is_source, starts, until, ordinal AS number, {old|NULL::@type AS @}, 'insert' AS kind FROM {input}
)
$stage$;
