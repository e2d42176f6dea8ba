-- What a definition's source or source_query itself names. "options" are a definition's, and the caller must be able
-- to act as its owner. A query that cannot be parsed at the moment gives one row of NULLs.
CREATE FUNCTION scd2_engine.source_objects(options jsonb, owner regrole) RETURNS TABLE (class oid, object oid)
LANGUAGE plpgsql STRICT ROWS 2 SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
BEGIN
    IF NOT options ? 'source_query' THEN
        RETURN QUERY SELECT 'pg_class'::regclass::oid, scd2_engine.named_relations(options ->> 'source');
        RETURN;
    END IF;
    PERFORM set_config('DateStyle', options ->> 'date_order', true) WHERE options ? 'date_order';
    BEGIN
        RETURN QUERY
        SELECT * FROM scd2_engine.query_objects(options ->> 'source_query', options ->> 'search_path', owner);
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
                   OR feature_not_supported OR lock_not_available THEN
        RETURN NEXT;
    END;
END $$;
