-- An option as it is stored, whatever the caller's settings.
CREATE FUNCTION scd2_engine.as_text(value anyelement) RETURNS text LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres SET extra_float_digits = 1 AS 'SELECT value::text';
