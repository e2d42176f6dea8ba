CREATE FUNCTION scd2_engine.differs_sql(one text, other text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('NOT coalesce(%s, pg_catalog.num_nulls(%s, %s) OPERATOR(pg_catalog.=) 2)',
                  scd2_engine.equals_sql(one, other, type), one, other);
END $$;

COMMENT ON FUNCTION scd2_engine.differs_sql IS 'internal: SQL for IS DISTINCT FROM, by the comparison that runs use';
