-- Reads the rows that entries hold as text, whatever has become of the table's columns since.

-- The values of a row, as text.
CREATE FUNCTION scd2_engine.image_fields(image text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN ARRAY(
        SELECT CASE WHEN field[1] LIKE '"%'
                    THEN replace(replace(substr(field[1], 2, length(field[1]) - 2), '""', '"'), E'\\\\', E'\\')
                    ELSE nullif(field[1], '') END
        FROM regexp_matches(image, '[(,]("(?:[^"]|"")*"|[^,()"]*)', 'g') field);
END $$;

-- A value in the type of "model", or NULL if it has none.
CREATE FUNCTION scd2_engine.value_or_null(value text, INOUT model anyelement) LANGUAGE plpgsql STABLE AS $$
BEGIN
    model := scd2_engine.value_of(value, model);
EXCEPTION WHEN data_exception OR integrity_constraint_violation OR undefined_object OR undefined_table THEN
    RAISE WARNING 'a waiting value is stored as NULL: %', SQLERRM;
END $$;

-- What the values of a shape's rows are called today, in their order. A partition has its own order and numbers. Those
-- are void after a restore or a detach, and then the names stand.
CREATE FUNCTION scd2_engine.names_today(shape text[], parts oid[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        -- A column that has taken the name of a dropped one had not yet taken its place.
        SELECT CASE WHEN today = ANY (array_agg(name) FILTER (WHERE today IS NULL) OVER ()) THEN name
                    ELSE coalesce(today, name) END
        FROM (SELECT s.name, s.number,
                     (SELECT a.attname::text FROM pg_attribute a
                      WHERE a.attrelid = shape[1]::oid AND a.attnum = s.number AND NOT a.attisdropped
                        AND shape[1]::oid = ANY (parts)) AS today
              FROM unnest(shape[2:]) WITH ORDINALITY s (name, number) WHERE s.name IS NOT NULL) slots
        ORDER BY number);
END $$;

-- A column as a run reads it. Either side is NULL if it lacks the column. One that was narrowed is read in the target's
-- type, which held the older values. Older entries may lack a value, which a domain could forbid.
CREATE FUNCTION scd2_engine.event_column_of(given pg_attribute, kept pg_attribute, OUT result scd2_engine.event_column)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    read pg_attribute := given;
BEGIN
    IF (given.atttypid, given.atttypmod) = (kept.atttypid, kept.atttypmod) THEN
        result.type := format_type(given.atttypid, given.atttypmod);
    ELSE
        IF given.attnum IS NULL OR (
            SELECT k.base = 'text'::regtype
                   OR scd2_engine.base_holds(k.base::text, k.base_typmod, g.base::text, g.base_typmod)
            FROM scd2_engine.base_of(kept.atttypid, kept.atttypmod) k,
                 scd2_engine.base_of(given.atttypid, given.atttypmod) g)
        THEN
            read := kept;
        END IF;
        result.type := (SELECT format_type(base, base_typmod) FROM scd2_engine.base_of(read.atttypid, read.atttypmod));
    END IF;
    result.name := read.attname;
    result.collating := coalesce(' COLLATE ' || nullif(read.attcollation, 0)::regcollation, '');
    result.is_touchy := scd2_engine.is_touchy(read.atttypid);
    result.is_dropped := given.attnum IS NULL;
    IF given.attgenerated = 'v' THEN
        result.generation := (SELECT pg_get_expr(d.adbin, d.adrelid) FROM pg_attrdef d
                              WHERE (d.adrelid, d.adnum) = (given.attrelid, given.attnum));
    END IF;
END $$;

-- The source's columns, and the stored ones that only waiting entries still have.
CREATE FUNCTION scd2_engine.event_columns(
    capture scd2_engine.capture, waiting_names text[], OUT columns scd2_engine.event_column[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    one scd2_engine.event_column;
BEGIN
    FOR one IN
        SELECT c.*
        FROM (SELECT a, a.attname FROM pg_attribute a
              WHERE a.attrelid = capture.source AND a.attnum > 0 AND NOT a.attisdropped) given
        FULL JOIN (SELECT a, a.attname FROM pg_attribute a
                   WHERE a.attrelid = capture.target AND a.attnum > 0 AND NOT a.attisdropped) kept USING (attname),
             scd2_engine.event_column_of(given.a, kept.a) c
        WHERE NOT c.is_dropped OR c.name = ANY (waiting_names) AND capture.state -> 'columns' ? c.name
        ORDER BY (given.a).attnum, (kept.a).attnum
    LOOP
        one.alias := 'c' || coalesce(cardinality(columns), 0) + 1;
        columns := columns || one;
    END LOOP;
END $$;

-- A template for each of some columns, joined by commas. In it, %1$s is the alias, %2$I the name and %3$s the type.
CREATE FUNCTION scd2_engine.each_column(columns scd2_engine.event_column[], template text) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT string_agg(format(template, c.alias, c.name, c.type || c.collating), ', ') FROM unnest(columns) c);
END $$;

-- A query for the entries of "item" that have these shapes, with a value for each column. "names" are those of their
-- values. "reading" is a row type that reads them at once, or 'strict' or 'lenient' to read them one by one.
CREATE FUNCTION scd2_engine.read_images_sql(
    item text, shapes text[], names text[], columns scd2_engine.event_column[], reading text, OUT query text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT format(
        'SELECT place, xact, began, at, kind, shape, context, seen, gone, rank, %s '
        'FROM (SELECT *, %s AS fields FROM %s entries WHERE shape = ANY (%L) OFFSET 0) split',
        string_agg(format('(%s)::%s%s AS %s', CASE
            WHEN place IS NULL THEN 'NULL'
            WHEN reading = 'strict' AND c.is_touchy
            THEN format('scd2_engine.value_of(fields[%s], NULL::%s)', place, c.type)
            WHEN reading = 'strict' THEN format('fields[%s]', place)
            WHEN reading = 'lenient' THEN format('scd2_engine.value_or_null(fields[%s], NULL::%s)', place, c.type)
            ELSE format('(fields).%I', c.name) END, c.type, c.collating, c.alias), ', '),
        CASE WHEN reading IN ('strict', 'lenient') THEN 'scd2_engine.image_fields(image)'
             WHEN bool_or(c.is_touchy) THEN format('scd2_engine.value_of(image, NULL::%s)', reading)
             ELSE 'image::' || reading END,
        item, shapes)
    INTO query FROM unnest(columns) c, array_position(names, c.name) place;

    IF EXISTS (SELECT FROM unnest(columns) c WHERE c.generation IS NOT NULL) THEN
        SELECT format('SELECT place, xact, began, at, kind, shape, context, seen, gone, rank, %s FROM (%s) stored',
                      string_agg(CASE WHEN c.generation IS NULL THEN c.alias
                                      ELSE format('(SELECT (%s)::%s%s FROM (SELECT %s) named) AS %s',
                                                  c.generation, c.type,
                                                  c.collating, scd2_engine.each_column(columns, '%1$s AS %2$I'),
                                                  c.alias)
                                 END, ', '), query)
        INTO query FROM unnest(columns) c;
    END IF;
END $$;

-- How entries must be read one by one after a migration. A value that no longer has a type needs force.
CREATE FUNCTION scd2_engine.careful_reading(capture scd2_engine.capture, strict_sql text, force boolean) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', capture.options ->> 'search_path', true);
    EXECUTE format('SELECT pg_catalog.count(r.*) FROM (%s) r', strict_sql);
    RETURN 'strict';
EXCEPTION WHEN data_exception OR integrity_constraint_violation OR undefined_object OR undefined_table THEN
    PERFORM scd2_engine.fail(SQLSTATE,
        format('a change that waits for target "%s" has a value that its column can no longer hold', capture.name),
        'Give the column a type that holds it until the next merge, or pass force => true to store NULL for it.',
        format('The error is: %s.', SQLERRM))
    WHERE NOT force;
    RETURN 'lenient';
END $$;
