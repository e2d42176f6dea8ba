CREATE FUNCTION scd2_engine.stage_touched() RETURNS text IMMUTABLE RETURN $stage$
-- More was read than belongs to the keys that take part.
scd2_touched AS (
    SELECT * FROM {input} s WHERE EXISTS (SELECT FROM {sieve} k WHERE {keys&ARRAY[k.@] = ARRAY[s.@] AND (k.@ IS NULL) = (s.@ IS NULL)})
)
$stage$;
