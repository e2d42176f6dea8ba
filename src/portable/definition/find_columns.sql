-- The source's columns that the items of a list name. With "is_lenient", those that have left it are passed over.
CREATE FUNCTION scd2_engine.find_columns(job scd2_engine.job, option text, items text[], is_lenient boolean DEFAULT false) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    item  text;
    field scd2_engine.field;
    names text[] := '{}'::text[];
BEGIN
    FOREACH item IN ARRAY coalesce(items, '{}') LOOP
        field := scd2_engine.field_named(job.source_fields, scd2_engine.match_name(item, job.source_names));
        CONTINUE WHEN field.name IS NULL AND is_lenient;
        IF field.name IS NULL THEN
            PERFORM scd2_engine.fail('undefined_column',
                format('%s names column "%s", which the source does not have', option, scd2_engine.parse_name(item)),
                format('Its columns are: %s.', scd2_engine.name_list(job.source_names)));
        ELSIF option IN ('key', 'order_by') AND NOT scd2_engine.has_order(field.base) THEN
            PERFORM scd2_engine.fail('undefined_function', format('%s column "%s" is of type %s, which has no order', option, field.name, field.type),
                'Cast it in a view or a source_query, to text or jsonb for example.');
        ELSIF field.name = ANY (names) AND option <> 'order_by' THEN
            PERFORM scd2_engine.fail('duplicate_column', format('%s names column "%s" twice', option, field.name), 'List each column once.');
        END IF;
        names := names || field.name;
    END LOOP;
    RETURN names;
END $$;
