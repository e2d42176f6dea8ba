-- Makes a view of a timeline. It has no search_path of its own, since the arguments are the caller's SQL.
CREATE FUNCTION scd2.create_timeline(name text, histories text, columns text DEFAULT NULL, join_on jsonb DEFAULT NULL,
                                     full_join boolean DEFAULT false) RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    query  pg_catalog.text := scd2.timeline(histories, columns, join_on, full_join);
    parts  pg_catalog.text[] := pg_catalog.parse_ident(name);
    view   pg_catalog.text;
    is_new boolean;
BEGIN
    IF name IS NULL THEN
        RAISE EXCEPTION 'name is null' USING ERRCODE = 'null_value_not_allowed', HINT = 'Give the name of the view.';
    END IF;
    -- The comment must reach the new view, though the path may find another of that name first.
    IF parts[2] IS NULL AND pg_catalog.current_schema() IS NOT NULL THEN
        parts := ARRAY[pg_catalog.current_schema(), parts[1]];
    END IF;
    SELECT pg_catalog.string_agg(pg_catalog.quote_ident(part), '.') INTO view FROM pg_catalog.unnest(parts) part;
    is_new := pg_catalog.to_regclass(view) IS NULL;
    query := scd2_engine.timeline_view_sql(pg_catalog.to_regclass(view), query, follows_tracked => columns IS NULL);

    BEGIN
        EXECUTE pg_catalog.format('CREATE OR REPLACE VIEW %s WITH (security_invoker) AS %s', view, query);
    EXCEPTION WHEN invalid_table_definition OR wrong_object_type THEN
        RAISE EXCEPTION '% cannot be replaced: %', view, SQLERRM
            USING ERRCODE = SQLSTATE, HINT = 'Drop it first, or choose another name.';
    END;
    EXECUTE pg_catalog.format('COMMENT ON VIEW %s IS %L', view, pg_catalog.format('the timeline of %s', histories));
    IF is_new THEN
        PERFORM scd2_engine.withhold_defaults(
            scd2_engine.closed_by('{pg_catalog.pg_class}', ARRAY[view::pg_catalog.regclass::pg_catalog.oid]),
            view::pg_catalog.regclass);
    END IF;
    RETURN view::pg_catalog.regclass;
END $$;

COMMENT ON FUNCTION scd2.create_timeline IS 'creates a view that puts several histories on one timeline';
