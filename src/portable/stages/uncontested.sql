CREATE FUNCTION scd2_engine.stage_uncontested() RETURNS text IMMUTABLE RETURN $stage$
-- The target is empty.
scd2_contest AS (
    SELECT *, false AS is_known FROM {input}
    WHERE CASE WHEN tie IS NOT NULL THEN scd2_engine.refuse_tie({key_text}, {tie_time}, tie) ELSE merged END
)
$stage$;
