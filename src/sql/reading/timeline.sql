-- The text of a timeline's query. It has no search_path of its own, since the arguments are the caller's SQL.
CREATE FUNCTION scd2.timeline(histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL,
                              full_join boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN scd2_engine.timeline_sql(histories, columns, join_on, full_join, pg_catalog.current_setting('search_path'));
END $$;

COMMENT ON FUNCTION scd2.timeline IS 'a SELECT that puts several histories on one timeline';
