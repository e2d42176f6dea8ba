-- Builds the query of scd2.timeline. The first history's versions are the pieces. Each further history cuts them: a
-- piece is joined to the versions that overlap it, and the time that none covers is filled in. Equal neighbours then
-- fuse. Every window is partitioned by the first key, so a condition on it is pushed down.
--
-- read_timeline.sql reads the arguments back from this text, and lists the parts that it goes by.
CREATE FUNCTION scd2_engine.timeline_sql(histories text, columns text, join_on jsonb, full_join boolean, path text)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    advice   CONSTANT text := 'Give a select list. Put the alias of its history before a column that several have.';
    list     record := scd2_engine.history_list(histories, path);
    first    record := scd2.stored_form(list.targets[1]);
    wanted   text[];  -- for each history, the values of its key
    empty    text[];  -- for each history, a FROM item without rows
    is_local boolean;
    user_sql text;
    outputs  record;
    history  record;
    joined   record;
    match    record;
    name     text;
    key      text;
    carried  text;
    aliases  text;
    pieces   text;
BEGIN
    IF jsonb_typeof(join_on) <> 'object' THEN
        RAISE EXCEPTION 'join_on is not a JSON object: %', join_on
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Map aliases to keys: ''{"billing": "a.billing_id"}''.';
    END IF;
    FOR name IN SELECT jsonb_object_keys(join_on - list.aliases[2:]) LOOP
        RAISE EXCEPTION 'join_on names "%", which is not a joined history', name
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('It can name: %s.',
                                coalesce(nullif(array_to_string(list.aliases[2:], ', '), ''), 'none'));
    END LOOP;

    -- Histories that share a local clock stay on it until the end, which saves most conversions.
    SELECT bool_and(f.time_type <> 'timestamptz'::regtype AND f.time_zone = first.time_zone),
           coalesce(columns, string_agg(own.tracked, ', ' ORDER BY n), ''),
           array_agg(CASE WHEN n > 1 THEN scd2_engine.timeline_keys(list.targets, list.aliases, n::int, join_on) END
                     ORDER BY n),
           array_agg(format('pg_catalog.unnest(NULL::%s[]) %I', scd2_engine.qualified_name(h.target), h.alias)
                     ORDER BY n)
    INTO is_local, columns, wanted, empty
    FROM unnest(list.targets, list.aliases) WITH ORDINALITY h (target, alias, n),
         scd2.stored_form(h.target) f,
         LATERAL (SELECT string_agg(format('%I.%I', h.alias, c), ', ') FROM unnest(f.tracked) c) own (tracked);

    outputs := scd2_engine.select_list('columns', columns, advice, array_to_string(empty, ', '), path);
    FOR name IN SELECT c FROM unnest(first.key || outputs.names || '{valid_from,valid_to}') c
                GROUP BY c HAVING count(*) > 1 ORDER BY c
    LOOP
        RAISE EXCEPTION 'the timeline would have two columns named "%"', name
            USING ERRCODE = 'duplicate_column',
                  DETAIL = 'It has the first history''s key, then columns, then valid_from and valid_to.',
                  HINT = 'Leave one out of columns, or rename it with AS.';
    END LOOP;

    IF full_join THEN
        wanted := scd2_engine.full_join_keys(list.targets, list.aliases, wanted);
    END IF;
    user_sql := array_to_string(columns || wanted, ', ');
    history := scd2_engine.timeline_history(list.targets[1], list.aliases[1], 1, user_sql, is_local);
    SELECT string_agg(format('"the pieces"."key %s"', n), ', ') INTO key FROM generate_subscripts(first.key, 1) n;
    pieces := history.query;
    carried := array_to_string(key || history.carried, ', ');
    aliases := history.as_alias;
    IF full_join THEN
        pieces := scd2_engine.full_history_sql(list.targets, list.aliases, wanted, is_local, pieces, history.carried);
    END IF;

    FOR place IN 2 .. cardinality(list.targets) LOOP
        history := scd2_engine.timeline_history(list.targets[place], list.aliases[place], place, user_sql, is_local);
        joined := scd2_engine.select_list(format('join_on for "%s"', list.aliases[place]), wanted[place],
                                          'Give the values of its key in order, from the histories before it.',
                                          array_to_string(empty[:place - 1], ', '), path);
        match := scd2_engine.timeline_match(list.targets[place], list.aliases[place], history.query, joined.types,
                                            is_local);
        pieces := scd2_engine.cut_pieces_sql(
            pieces, key, carried, aliases,
            added => history.carried, wanted => wanted[place], key_width => cardinality(joined.types),
            joins => match.joins, sides => match.sides);
        carried := array_to_string(carried || history.carried, ', ');
        aliases := aliases || history.as_alias;
    END LOOP;

    RETURN scd2_engine.fuse_pieces_sql(
        pieces, key, aliases, columns, key_names => first.key, names => outputs.names, types => outputs.types,
        clock => CASE WHEN is_local THEN first.time_type ELSE 'timestamptz' END, time_zone => first.time_zone);
END $$;
