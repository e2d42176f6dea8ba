-- Locks the listed sources, and gives each the columns of all, in the types that UNION would.
CREATE FUNCTION scd2_engine.align_sources(INOUT job scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    label   text;
    own     scd2_engine.field[];
    field   scd2_engine.field;
    known   scd2_engine.field;
    common  regtype;
    fields  scd2_engine.field[] := '{}'::scd2_engine.field[];
    place   int;
    lacking text[] := '{}'::text[];
BEGIN
    FOREACH label IN ARRAY job.labels LOOP
        PERFORM scd2_engine.find_source(label);
        EXECUTE 'EXPLAIN TABLE ' || label;
        own := scd2_engine.fields_of(label::regclass);
        lacking := lacking || ARRAY(SELECT name FROM unnest(fields) EXCEPT SELECT name FROM unnest(own));
        FOREACH field IN ARRAY own LOOP
            place := array_position(ARRAY(SELECT name FROM unnest(fields)), field.name);
            known := fields[place];
            IF place IS NULL THEN
                fields := fields || field;
                lacking := lacking || CASE WHEN label <> job.labels[1] THEN field.name END;
                CONTINUE;
            ELSIF (known.type, known.typmod) <> (field.type, field.typmod) THEN
                IF scd2_engine.try(format('SELECT NULL::%s UNION ALL SELECT NULL::%s', known.base, field.base)) IS NOT NULL THEN
                    PERFORM scd2_engine.fail('datatype_mismatch',
                        format('column "%s" is of type %s in source %s, but %s in another', field.name, field.type, label, known.type),
                        'List a view that casts the column in its place.');
                END IF;
                EXECUTE format('SELECT pg_typeof(v) FROM (SELECT NULL::%s UNION ALL SELECT NULL::%s) u (v)', known.base, field.base) INTO common;
                known := ROW(known.name, common, -1, common, -1, known.collation_id, false, false, false);
            END IF;
            known.collation_id := CASE WHEN known.collation_id IN (0, '"default"'::regcollation) THEN field.collation_id ELSE known.collation_id END;
            known.is_not_null := known.is_not_null AND field.is_not_null;
            fields[place] := known;
        END LOOP;
    END LOOP;
    -- The NULL of a source that lacks a column might break a domain's constraint.
    job.source_fields := ARRAY(SELECT CASE WHEN name = ANY (lacking) THEN ROW(name, base, base_typmod, base, base_typmod, collation_id, false, false, false)::scd2_engine.field
                                           ELSE f END FROM unnest(fields) f);
    job.parts := ARRAY(
        SELECT CASE WHEN cardinality(job.labels) = 1 AND NOT job.roles ? 'source' THEN l || ' source' ELSE format('(SELECT %s%s FROM %s source) source', (
                   SELECT string_agg(format('%s::%s AS %I',
                       CASE WHEN o.name IS NULL THEN 'NULL'
                            WHEN scd2_engine.type_holds(f, o) THEN quote_ident(f.name)
                            ELSE scd2_engine.exact_value_sql(f.name, o.type, o.typmod, f.type, f.typmod, l) END,
                       scd2_engine.type_sql(f.type, f.typmod, f.collation_id), f.name), ', ')
                   FROM scd2_engine.fields_of(l::regclass) of_part, unnest(job.source_fields) f,
                        scd2_engine.field_named(of_part, f.name) o),
                   ', ' || quote_literal(l) || '::text AS ' || quote_ident(job.roles ->> 'source'), l) END
        FROM unnest(job.labels) l);
END $$;
