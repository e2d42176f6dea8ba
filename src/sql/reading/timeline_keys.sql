-- The values by which a history joins a timeline. The result is a select list over the earlier histories, with one
-- value for each column of the key.
CREATE FUNCTION scd2_engine.timeline_keys(targets regclass[], aliases text[], place int, join_on jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given  jsonb := join_on -> aliases[place];
    key    text[] := (scd2.stored_form(targets[place])).key;
    name   text;
    holder text;
    keys   text[];
BEGIN
    IF jsonb_typeof(given) = 'string' THEN
        RETURN given #>> '{}';
    ELSIF given IS NOT NULL THEN
        RAISE EXCEPTION 'join_on for "%" is not a string: %', aliases[place], given
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Give the values of its key in order: "a.country, a.zip".';
    END IF;

    FOREACH name IN ARRAY key LOOP
        SELECT aliases[n] INTO holder
        FROM generate_series(1, place - 1) n JOIN pg_attribute a ON a.attrelid = targets[n]
        WHERE a.attname = name AND a.attnum > 0 ORDER BY n LIMIT 1;
        IF NOT FOUND THEN
            RAISE EXCEPTION 'key column "%" of "%" is in no history before it', name, aliases[place]
                USING ERRCODE = 'undefined_column',
                      HINT = format('Say where its key is: join_on => %L.',
                                    jsonb_build_object(aliases[place], quote_ident(aliases[1]) || '.some_column'));
        ELSIF lower(name COLLATE "C") IN ('id', 'key', 'code', 'uuid') THEN
            RAISE EXCEPTION 'cannot join "%" by the name "%" without join_on', aliases[place], name
                USING ERRCODE = 'ambiguous_column',
                      DETAIL = format('Column "%s" of "%s" has that name too, but may identify something else.',
                                      name, holder),
                      HINT = format('Say where its key is, even if it is that column: join_on => %L.',
                                    jsonb_build_object(aliases[place], (
                                        SELECT string_agg(format('%I.%s', holder, CASE k WHEN name THEN 'some_column'
                                                                                  ELSE quote_ident(k) END), ', ')
                                        FROM unnest(key) k)));
        END IF;
        keys := keys || format('%I.%I', holder, name);
    END LOOP;
    RETURN array_to_string(keys, ', ');
END $$;
