-- The last value that was given, NULL included.
CREATE FUNCTION scd2_engine.carry(kept anyelement, value anyelement, is_given boolean) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN is_given THEN value ELSE kept END;
END $$;

CREATE AGGREGATE scd2_engine.carried(value anyelement, is_given boolean) (STYPE = anyelement, SFUNC = scd2_engine.carry);
