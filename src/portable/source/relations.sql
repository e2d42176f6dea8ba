-- A source that lists tables or views. Each gets the columns of all, in the types that UNION would give them.

-- The column that holds the values of two of one name. "field" is that of the source "label".
CREATE FUNCTION scd2_engine.common_field(INOUT known scd2_engine.field, field scd2_engine.field, label text)
LANGUAGE plpgsql AS $$
DECLARE
    united text := format('SELECT NULL::%s UNION ALL SELECT NULL::%s', known.base, field.base);
    common regtype;
BEGIN
    IF (known.type, known.typmod) <> (field.type, field.typmod) THEN
        IF scd2_engine.try(united) IS NOT NULL THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('column "%s" is of type %s in source %s, but %s in another',
                       field.name, field.type, label, known.type),
                'List a view that casts the column in its place.');
        END IF;
        EXECUTE format('SELECT pg_typeof(v) FROM (%s) u (v)', united) INTO common;
        known := ROW(known.name, common, -1, common, -1, known.collation_id, false, false, false);
    END IF;
    IF known.collation_id IN (0, '"default"'::regcollation) THEN
        known.collation_id := field.collation_id;
    END IF;
    known.is_not_null := known.is_not_null AND field.is_not_null;
END $$;

-- Locks the listed sources, and gives the columns of all.
CREATE FUNCTION scd2_engine.united_fields(labels text[]) RETURNS scd2_engine.field[] LANGUAGE plpgsql AS $$
DECLARE
    fields  scd2_engine.field[] := '{}'::scd2_engine.field[];
    names   text[] := '{}'::text[];
    sources int[] := '{}'::int[];  -- how many have each column
    label   text;
    field   scd2_engine.field;
    place   int;
BEGIN
    FOREACH label IN ARRAY labels LOOP
        PERFORM scd2_engine.find_source(label);
        EXECUTE 'EXPLAIN TABLE ' || label;
        FOREACH field IN ARRAY scd2_engine.fields_of(label::regclass) LOOP
            place := array_position(names, field.name);
            IF place IS NULL THEN
                fields := fields || field;
                names := names || field.name;
                sources := sources || 1;
            ELSE
                fields[place] := scd2_engine.common_field(fields[place], field, label);
                sources[place] := sources[place] + 1;
            END IF;
        END LOOP;
    END LOOP;

    -- The NULL of a source that lacks a column might break a domain's constraint.
    FOR i IN 1 .. cardinality(fields) LOOP
        CONTINUE WHEN sources[i] = cardinality(labels);
        field := fields[i];
        fields[i] := ROW(field.name, field.base, field.base_typmod, field.base, field.base_typmod, field.collation_id,
                         false, false, false)::scd2_engine.field;
    END LOOP;
    RETURN fields;
END $$;

-- A FROM item that gives one source those columns, and its label in the column "label_name", if there is one.
CREATE FUNCTION scd2_engine.aligned_item(label text, fields scd2_engine.field[], label_name text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    own_fields scd2_engine.field[] := scd2_engine.fields_of(label::regclass);
    items      text[] := '{}'::text[];
    field      scd2_engine.field;
    own        scd2_engine.field;
    value      text;
BEGIN
    FOREACH field IN ARRAY fields LOOP
        own := scd2_engine.field_named(own_fields, field.name);
        value := CASE
            WHEN own.name IS NULL THEN 'NULL'
            WHEN scd2_engine.type_holds(field, own) THEN quote_ident(field.name)
            ELSE scd2_engine.exact_value_sql(field.name, own.type, own.typmod, field.type, field.typmod, label) END;
        items := items || format('%s::%s AS %I',
            value, scd2_engine.type_sql(field.type, field.typmod, field.collation_id), field.name);
    END LOOP;
    IF label_name IS NOT NULL THEN
        items := items || format('%L::text AS %I', label, label_name);
    END IF;
    RETURN format('(SELECT %s FROM %s source) source', array_to_string(items, ', '), label);
END $$;
