-- From the arguments of scd2.link to a link.

-- The items of the argument "columns", as written on either side of their =.
CREATE FUNCTION scd2_engine.column_pairs(columns text) RETURNS TABLE (kept text, taken text)
LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item  text;
    sides text[];
BEGIN
    FOREACH item IN ARRAY scd2_engine.parse_list('columns', columns) LOOP
        sides := regexp_match(item, '^((?:"[^"]*"|[^"=])+)(?:=((?:"[^"]*"|[^"=])+))?$');
        IF sides IS NULL THEN
            PERFORM scd2_engine.fail('syntax_error', format('columns has an item that is not valid: "%s"', item),
                'List columns of the facts, each with the target''s if that has another name: '
                '''buyer_sk = sk, city''.');
        END IF;
        RETURN QUERY SELECT sides[1], coalesce(sides[2], sides[1]);
    END LOOP;
END $$;

-- The column of a table that an item of a list names.
CREATE FUNCTION scd2_engine.named_column(relation regclass, item text, hint text, OUT name text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    name := scd2_engine.read_name(item, scd2_engine.columns_of(relation));
    IF name <> ALL (scd2_engine.columns_of(relation)) THEN
        PERFORM scd2_engine.fail('undefined_column',
            format('table "%s" has no column "%s"', scd2_engine.table_name(relation), name), hint);
    END IF;
END $$;

-- "schemas" is the caller's search path.
CREATE FUNCTION scd2_engine.read_link(facts regclass, target regclass, key text, at text, columns text, unknown text,
                                      schemas name[], OUT link scd2_engine.link)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_hint text;
BEGIN
    SELECT n.nspname, c.relname, pg_get_userbyid(c.relowner) INTO link.schema_name, link.table_name, link.owner
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = facts;
    link.at := at;
    link.unknown := unknown;
    link.search_path := scd2_engine.name_list(
        ARRAY(SELECT s FROM unnest(schemas) s WHERE s !~ '^pg_(toast_)?temp_') || 'pg_temp'::name);

    link.target_key := (scd2.stored_form(target)).key;
    key_hint := format('In "key", list the columns of the facts that stand for %s, in that order.',
                       scd2_engine.name_list(link.target_key));
    link.key := ARRAY(SELECT scd2_engine.named_column(facts, item, key_hint) FROM unnest(
        scd2_engine.parse_list('key', coalesce(key, scd2_engine.name_list(link.target_key)))) item);
    IF cardinality(link.key) <> cardinality(link.target_key) THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('key does not have as many columns as the target''s: "%s"', key), key_hint);
    END IF;

    SELECT array_agg(scd2_engine.named_column(facts, p.kept, 'Add the column to the facts first.')),
           array_agg(scd2_engine.named_column(target, p.taken,
                                              'If the target has another name for it, write: ''buyer_sk = sk''.'))
    INTO link.columns, link.target_columns FROM scd2_engine.column_pairs(columns) p;
END $$;

-- Refuses a link that would write a column twice, or one by which a link finds its versions. "others" are the links
-- that stay beside it.
CREATE FUNCTION scd2_engine.vet_linked_columns(link scd2_engine.link, others scd2_engine.link[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.fail('duplicate_column', format('columns has "%s" twice', name), 'List it once.')
    FROM unnest(link.columns) name GROUP BY name HAVING count(*) > 1;

    PERFORM scd2_engine.fail('invalid_parameter_value',
        format('column "%s" of table "%s" cannot be both kept by a link and used to find versions', name,
               link.table_name),
        'Keep other columns than those in "key" and "at". A timeline joins one history to another.')
    FROM unnest(others || link) writer, unnest(writer.columns) name, unnest(others || link) reader
    WHERE name = ANY (reader.key) OR scd2_engine.has_word(reader.at, name);
END $$;
