-- Merging what waits for a source that has been dropped. A run needs a table, so an empty one stands in for it.

-- Whether a table is such a one. It is never compared with the history.
CREATE FUNCTION scd2_engine.is_stand_in(source regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_description d
                   WHERE (d.objoid, d.classoid, d.objsubid) = (source::oid, 'pg_class'::regclass::oid, 0)
                     AND d.description = 'scd2: stands in for a dropped source');
END $$;

-- Makes it, with the columns that the last run knew. One that came later is text, since its type is lost.
CREATE FUNCTION scd2_engine.create_stand_in(target regclass, OUT name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    capture scd2_engine.capture := scd2_engine.stored_capture(target);
    waiting text[];
    columns text;
BEGIN
    -- A column that was renamed since that run gets its name back.
    EXECUTE format($sql$
        UPDATE %s SET shape = ARRAY(
            SELECT CASE WHEN s.name IS NOT NULL THEN coalesce($1 #>> ARRAY['columns', (s.n - 1)::text, '0'], s.name) END
            FROM unnest(shape::text[]) WITH ORDINALITY s (name, n) ORDER BY s.n)::text
        WHERE (shape::text[])[1] = $1 ->> 'table'$sql$, capture.queue) USING capture.state -> 'capture';
    EXECUTE format('SELECT ARRAY(SELECT DISTINCT unnest((shape::text[])[2:]) FROM (SELECT DISTINCT shape FROM %s) s)',
                   capture.queue) INTO waiting;

    SELECT string_agg(format('%I %s', c.name, c.type), ', ' ORDER BY c.number, c.name) INTO columns FROM (
        SELECT a.attname::text, scd2_engine.each_column(ARRAY[scd2_engine.event_column_of(NULL, a)], '%3$s'), a.attnum
        FROM pg_attribute a WHERE a.attrelid = target AND capture.state -> 'columns' ? a.attname
        UNION ALL
        SELECT w, 'text', NULL FROM unnest(waiting) w
        WHERE w <> ALL (scd2_engine.columns_of(target))
          AND (capture.options ->> 'on_schema_change' <> 'fail' OR capture.state -> 'columns' ? w)
    ) c (name, type, number);

    name := scd2_engine.name_beside(capture.queue, '_source');
    EXECUTE format('CREATE TABLE %1$s (%2$s, %4$s (%3$s)); '
                   'COMMENT ON TABLE %1$s IS ''scd2: stands in for a dropped source''',
                   name, columns, scd2_engine.name_list(capture.key),
                   CASE scd2_engine.origin_of(capture.options, 'key') WHEN 'given' THEN 'UNIQUE'
                                                                      ELSE 'PRIMARY KEY' END);
END $$;

-- Leaves the definition without a source, so the caller must drop or replace it.
CREATE FUNCTION scd2_engine.merge_without_source(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stand_in text := scd2_engine.as_owner(target, format('SELECT scd2_engine.create_stand_in(%L)', target::oid));
BEGIN
    PERFORM scd2.set_option(target, 'source', stand_in, force => true);
    PERFORM scd2.apply(target);
    PERFORM scd2_engine.as_owner(target, format('DROP TABLE %s', stand_in));
END $$;
