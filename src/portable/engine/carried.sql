-- The last value, NULL included. Choose rows with FILTER, since each one that passes costs a call.
CREATE FUNCTION scd2_engine.carry(kept anyelement, value anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
-- @plpgsql_check_options: extra_warnings = off
BEGIN
    RETURN value;
END $$;

CREATE AGGREGATE scd2_engine.carried(value anyelement) (STYPE = anyelement, SFUNC = scd2_engine.carry);
