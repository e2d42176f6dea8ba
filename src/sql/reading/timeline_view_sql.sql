-- The SELECT of scd2.timeline as the text of a view, which may be NULL if it is new. The alias records whether the
-- view is to gain tracked columns. Those that it gains go last, the only place where PostgreSQL can add a column
-- while other views depend on this one.
CREATE FUNCTION scd2_engine.timeline_view_sql(view regclass, query text, follows_tracked boolean) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tokens text[];
    shown  text[] := scd2_engine.columns_of(view);
BEGIN
    IF NOT follows_tracked THEN
        RETURN format('SELECT * FROM (%s) "given columns"', query);
    END IF;
    tokens := scd2_engine.sql_tokens(query);
    RETURN format('SELECT %s FROM (%s) "tracked columns"',
                  (SELECT string_agg(c.label, ', ' ORDER BY array_position(shown, (parse_ident(c.label))[1]), c.place)
                   FROM scd2_engine.select_items(tokens[2:array_position(tokens, 'FROM') - 1]) c),
                  query);
END $$;
