-- Sets an instant in an object of the state, at any depth. -infinity is left out.
CREATE FUNCTION scd2_engine.with_instant(state jsonb, at timestamp, VARIADIC path text[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    state := coalesce(state, '{}');
    RETURN CASE WHEN cardinality(path) > 1 THEN state || jsonb_build_object(path[1], scd2_engine.with_instant(state -> path[1], at, VARIADIC path[2:]))
                WHEN at > '-infinity' THEN state || jsonb_build_object(path[1], scd2_engine.micros(at)) ELSE state - path[1] END;
END $$;
