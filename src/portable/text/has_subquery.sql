CREATE FUNCTION scd2_engine.has_subquery(expression text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(expression, '''[^'']*''|"[^"]*"', '', 'g') ~* '\(\s*(select|values|table|with)\M'
$$;
