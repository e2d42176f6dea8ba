-- Makes one of scd2_engine.made_views again, without the target's column "leaving", which may be NULL.
CREATE FUNCTION scd2_engine.remake_view(target regclass, view regclass, line scd2_engine.timeline, may_remake boolean,
                                        leaving text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := scd2_engine.columns_of(target);
BEGIN
    IF NOT may_remake THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'it belongs to role %s', (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = view));
    ELSIF line.histories IS NOT NULL THEN
        PERFORM scd2_engine.remake_timeline(target, view, line, leaving);
    ELSE
        PERFORM scd2_engine.rename_view_columns(view, scd2_engine.columns_of(view), columns);
        PERFORM scd2_engine.put_view(
            view, scd2_engine.current_view_sql(target, scd2_engine.name_list(array_remove(columns, leaving))),
            'pg_catalog, pg_temp');
    END IF;
END $$;

-- The tracked columns of a target that a timeline without "columns" does not show yet.
CREATE FUNCTION scd2_engine.gained_columns(target regclass, line scd2_engine.timeline)
RETURNS TABLE (place int, name text, expression text)
LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT h.n::int, c.name, sql
    FROM unnest(line.histories) WITH ORDINALITY h (history, n),
         unnest((scd2.stored_form(target)).tracked) WITH ORDINALITY c (name, n),
         format('"history %s".%I', h.n, c.name) sql
    WHERE line.follows_tracked AND h.history = target AND sql <> ALL (line.expressions) ORDER BY h.n, c.n;
END $$;

-- The joins are those that the view has, all spelled out, so a new column cannot change what a name means.
CREATE FUNCTION scd2_engine.remake_timeline(target regclass, view regclass, line scd2_engine.timeline, leaving text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    path    text := scd2_engine.view_path(view);
    key     text[] := (scd2.stored_form(line.histories[1])).key;
    taken   text[] := key || line.names || '{valid_from,valid_to}'::text[];
    names   text[];
    columns text[];
    gained  record;
BEGIN
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state', format('the key of %s has changed', h.history),
                             'Create the timeline again.')
    FROM unnest(line.histories, line.keys) h (history, key)
    WHERE h.key <> scd2_engine.name_list((scd2.stored_form(h.history)).key);

    names := ARRAY(SELECT CASE WHEN n.new_name = ANY (taken) THEN n.name ELSE n.new_name END
                   FROM unnest(line.names, line.new_names) n (name, new_name));
    PERFORM scd2_engine.rename_view_columns(view, line.key_names || line.names, key || names);
    taken := key || names || '{valid_from,valid_to}'::text[];
    columns := ARRAY(
        SELECT format('%s AS %I', c.expression, c.name) FROM unnest(line.expressions, names) c (expression, name)
        WHERE NOT EXISTS (SELECT FROM unnest(array_positions(line.histories, target)) place
                          WHERE line.follows_tracked
                            AND c.expression = '"history ' || place || '".' || quote_ident(leaving)));

    -- A name that is in use gets the place of its history: tier_2.
    FOR gained IN SELECT * FROM scd2_engine.gained_columns(target, line) WHERE leaving IS NULL LOOP
        IF gained.name = ANY (taken) THEN
            gained.name := gained.name || '_' || gained.place;
        END IF;
        taken := taken || gained.name;
        columns := columns || format('%s AS %I', gained.expression, gained.name);
    END LOOP;

    PERFORM scd2_engine.put_view(view, scd2_engine.timeline_view_sql(view, scd2_engine.timeline_sql(
        (SELECT string_agg(format('%s "history %s"', scd2_engine.qualified_name(h.history), h.n), ', ' ORDER BY h.n)
         FROM unnest(line.histories) WITH ORDINALITY h (history, n)),
        array_to_string(columns, ', '), line.join_on, line.full_join, path), line.follows_tracked), path);
END $$;

-- Gives a function that scd2 made a new body, and keeps all else that its owner has set.
CREATE FUNCTION scd2_engine.remake_function(routine regprocedure, new_body text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text := pg_get_functiondef(routine);
    old_body   text := (SELECT p.prosrc FROM pg_proc p WHERE p.oid = routine);
    quote      text := substring(definition FROM E'(\\$functionx*\\$)\n$');
BEGIN
    IF new_body <> old_body THEN
        EXECUTE left(definition, -length(quote || old_body || quote) - 1) || quote_literal(new_body);
    END IF;
END $$;
