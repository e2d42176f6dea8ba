CREATE FUNCTION scd2_engine.check_range(range_start timestamptz, range_end timestamptz) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF range_start > range_end THEN
        RAISE EXCEPTION 'range_start "%" is after range_end "%"', range_start, range_end
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Give the earlier bound first.';
    END IF;
END $$;

COMMENT ON FUNCTION scd2_engine.check_range IS 'internal: refuses a reversed range';
