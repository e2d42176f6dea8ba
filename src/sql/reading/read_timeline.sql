-- The arguments of a timeline, read back from its view, or NULL for any other view.
--
-- The view is the only record. PostgreSQL keeps it true through renames, drops and dumps, and only its owner can
-- change it. These are the landmarks in the text of timeline_sql.sql, innermost first:
--
--   SELECT source.id AS "key 1", source.city AS "column 2.3" FROM history source WHERE    for each history
--   UNION ALL SELECT ... FROM (...) "the time it lacks"                                   for full_join
--   LATERAL (SELECT "column 2.3" AS city) alias                                           for each history so far
--   LATERAL (SELECT alias.city) "the values"                                              a join_on, and last "columns"
--
-- A joined history stands at the head of LATERAL (WITH ...), whose probes are passed over. Or it stands twice, the
-- second time as "null key", as in all views of release 0.2.0.
--
-- The server numbers an alias that it has used already, so histories are told apart by their place.
CREATE FUNCTION scd2_engine.read_timeline(view regclass) RETURNS scd2_engine.timeline
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tokens    text[] := scd2_engine.timeline_tokens(view);
    line      scd2_engine.timeline;
    i         int := 1;
    closes    int;
    probes_to int := 0;              -- where the probes of the history at hand end
    scans     int := 0;
    filters   int := 0;
    is_edited boolean := false;
    key       text[];
    stored    jsonb := '{}'::jsonb;  -- for "column 2.3", today's name of that column
    today     jsonb := '{}'::jsonb;  -- for alias.city, how today's SQL spells it
    level     int := 0;              -- the place of the history whose alias was read last
    plain     text[];                -- for each of the values, its token if it has only one
BEGIN
    line.follows_tracked := tokens[cardinality(tokens)] = '"tracked columns"';
    line.join_on := '{}';
    line.full_join := false;
    WHILE i < cardinality(tokens) LOOP
        IF tokens[i] = 'WHERE' THEN
            filters := filters + 1;
        ELSIF tokens[i] = 'AS' AND tokens[i - 1] ~ '^source(_[0-9]+)?[.]' THEN
            stored := stored || jsonb_build_object(tokens[i + 1], scd2_engine.unqualified(tokens[i - 1]));
            key := CASE WHEN tokens[i + 1] LIKE '"key %' THEN key || (stored ->> tokens[i + 1]) ELSE key END;
        ELSIF tokens[i] = 'AS' AND tokens[i - 1] ~ '"key [0-9]+"$' THEN
            line.key_names := line.key_names || (parse_ident(tokens[i + 1]))[1];
        ELSIF tokens[i] = 'AS' AND tokens[i - 1] ~ '"value [0-9]+"$' THEN
            line.names := line.names || (parse_ident(tokens[i + 1]))[1];
        ELSIF tokens[i] = 'FROM' AND tokens[i + 2] ~ '^source(_[0-9]+)?$' THEN
            scans := scans + 1;
            closes := scd2_engine.closing_token(tokens, i + 4);
            is_edited := is_edited OR tokens[i + 5] <> 'true' OR tokens[closes - 4:closes - 1] <> '{IS,NOT,TRUE,)}';
            IF tokens[closes + 2] !~ '^"null key(_[0-9]+)?"$' THEN
                line.keys := line.keys || array_to_string(key, ', ');
                line.histories := line.histories || (
                    SELECT u.object::regclass FROM scd2_engine.objects_used('pg_class'::regclass, view) u
                    WHERE u.class = 'pg_class'::regclass AND u.object::regclass::text = tokens[i + 1]);
            END IF;
            key := NULL;
            IF probes_to > i THEN
                -- Probes only hand the history's columns on.
                is_edited := is_edited
                             OR array_to_string(tokens[closes:probes_to], ' ') ~ '"column [0-9.]+" (?!,|FROM)';
                filters := filters + 1;
                i := probes_to;
            END IF;
        ELSIF tokens[i] = 'UNION' THEN
            i := scd2_engine.closing_token(tokens, array_position(tokens, 'FROM', i) + 1);
            line.full_join := true;
            is_edited := is_edited OR tokens[i + 1] IS DISTINCT FROM '"the time it lacks"';
        ELSIF tokens[i] = 'LATERAL' AND tokens[i + 2] = 'WITH' THEN
            probes_to := scd2_engine.closing_token(tokens, i + 1);
        ELSIF tokens[i] = 'LATERAL' AND tokens[i + 1] = '(' THEN
            closes := scd2_engine.closing_token(tokens, i + 1);
            IF tokens[closes + 1] !~ '^"the values(_[0-9]+)?"$' THEN
                level := level + 1;
                today := CASE level WHEN 1 THEN '{}' ELSE today END;
                today := today || jsonb_build_object(tokens[closes + 1] || '.*', format('"history %s".*', level)) || (
                    SELECT coalesce(jsonb_object_agg(
                               format('%s.%s', tokens[closes + 1], c.label),
                               format('"history %s".%s', level, stored ->> scd2_engine.unqualified(c.expression[1]))),
                               '{}')
                    FROM scd2_engine.select_items(tokens[i + 3:closes - 1]) c);
            ELSE
                -- Values that were read before these were not the last, and so were a join_on.
                IF line.expressions IS NOT NULL THEN
                    line.join_on := line.join_on || jsonb_build_object('history ' || level,
                                                                       array_to_string(line.expressions, ', '));
                END IF;
                SELECT array_agg((SELECT string_agg(coalesce(today ->> t.token, t.token), ' ' ORDER BY t.n)
                                  FROM unnest(v.expression) WITH ORDINALITY t (token, n)) ORDER BY v.place),
                       array_agg(CASE cardinality(v.expression) WHEN 1 THEN v.expression[1] END ORDER BY v.place)
                INTO line.expressions, plain FROM scd2_engine.select_items(tokens[i + 3:closes - 1]) v;
                level := 0;
            END IF;
            i := closes;
        END IF;
        i := i + 1;
    END LOOP;

    -- A view that its owner has edited is no longer scd2's to make.
    IF (NOT is_edited AND filters = scans + 1 AND cardinality(line.expressions) = cardinality(line.names)
        AND array_position(line.histories, NULL) IS NULL
        AND scd2_engine.columns_of(view) @> (line.key_names || line.names || '{valid_from,valid_to}'::text[])
        AND scd2_engine.columns_of(view) <@ (line.key_names || line.names || '{valid_from,valid_to}'::text[]))
        IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    line.new_names := ARRAY(
        SELECT CASE WHEN today ? v.token AND scd2_engine.unqualified(v.token) = quote_ident(v.name)
                    THEN (parse_ident(today ->> v.token))[2] ELSE v.name END
        FROM unnest(plain, line.names) v (token, name));
    RETURN line;
END $$;

-- The tokens of a view that ends as one of scd2.create_timeline does, or NULL. One of release 0.2.0 is the bare SELECT
-- of scd2.timeline. Only its comment or its option tells it from a view that a user made of that.
CREATE FUNCTION scd2_engine.timeline_tokens(view regclass) RETURNS text[]
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query  text := rtrim(pg_get_viewdef(view), ';');
    tokens text[];
BEGIN
    IF query ~ '[)] "(tracked|given) columns"$' THEN
        tokens := scd2_engine.sql_tokens(query);
        -- Around the timeline there is nothing but a list of its columns.
        RETURN CASE WHEN NOT tokens[:array_position(tokens, 'FROM')] && '{AS,DISTINCT,(}'::text[] THEN tokens END;
    ELSIF query LIKE '%) "the pieces"'
          AND (obj_description(view, 'pg_class') LIKE 'the timeline of %'
               OR (SELECT 'security_invoker=true' = ANY (c.reloptions) FROM pg_class c WHERE c.oid = view)) THEN
        RETURN scd2_engine.sql_tokens(query);
    END IF;
    RETURN NULL;
END $$;
