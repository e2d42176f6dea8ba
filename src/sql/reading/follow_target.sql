-- Makes the views, functions and timelines that scd2 made on a target again, from its saved definition. The caller is
-- the target's owner, under the settings of a run.
--
-- After a new or a renamed column, a view that cannot follow is as right as it was, and so must not stop a run. If
-- "is_needed", the stored form has changed, and it would give wrong rows.
CREATE FUNCTION scd2_engine.follow_target(target regclass, is_needed boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    made record;
    name text;
BEGIN
    PERFORM scd2_engine.lock_views(target);
    FOR made IN SELECT * FROM scd2_engine.made_views(target) LOOP
        name := 'view ' || made.view;
        CONTINUE WHEN NOT (made.may_remake OR is_needed OR scd2_engine.is_behind(target, made.view, made.line));
        BEGIN
            PERFORM scd2_engine.remake_view(target, made.view, made.line, made.may_remake, NULL);
        EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported
                       OR dependent_objects_still_exist OR object_not_in_prerequisite_state THEN
            PERFORM scd2_engine.cannot_follow(target, name, is_needed, SQLSTATE, SQLERRM);
        END;
    END LOOP;

    FOR made IN SELECT * FROM scd2_engine.made_functions(target) LOOP
        BEGIN
            PERFORM scd2_engine.remake_function(made.routine, scd2_engine.as_of_sql(target, made.type));
            -- The target's times may have lost their zone.
            PERFORM scd2_engine.add_as_of(target) WHERE is_needed AND made.routine = to_regprocedure(
                scd2_engine.name_beside(target, '_as_of') || '(timestamptz)');
        EXCEPTION WHEN insufficient_privilege THEN
            PERFORM scd2_engine.cannot_follow(target, 'function ' || made.routine, is_needed, SQLSTATE, SQLERRM);
        END;
    END LOOP;

    FOR made IN SELECT *, m.routine::text AS name FROM scd2_engine.made_at_functions(target) m LOOP
        BEGIN
            PERFORM scd2_engine.remake_at(target, made.routine, made.type, may_rekey => is_needed);
        EXCEPTION WHEN insufficient_privilege THEN
            PERFORM scd2_engine.cannot_follow(target, 'function ' || made.name, is_needed, SQLSTATE, SQLERRM);
        END;
    END LOOP;
END $$;

-- Takes a column that is about to be dropped out of the views that gained it by following.
CREATE FUNCTION scd2_engine.release_column(target regclass, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM scd2_engine.remake_view(target, m.view, m.line, m.may_remake, name) FROM scd2_engine.made_views(target) m
    WHERE m.may_remake AND m.view IN (SELECT scd2_engine.views_using(target, name));
END $$;

-- Whether a view lacks a column that it would gain, or has one under an old name.
CREATE FUNCTION scd2_engine.is_behind(target regclass, view regclass, line scd2_engine.timeline) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF line.histories IS NULL THEN
        RETURN scd2_engine.columns_of(view) <> scd2_engine.columns_of(target);
    END IF;
    RETURN line.names <> line.new_names OR scd2_engine.name_list(line.key_names) <> line.keys[1]
           OR EXISTS (SELECT FROM scd2_engine.gained_columns(target, line));
END $$;

-- Refuses the call, or warns, when something that scd2 made cannot be made again.
CREATE FUNCTION scd2_engine.cannot_follow(target regclass, object text, is_needed boolean, code text, cause text)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    message text := format('%s cannot follow target "%s": %s', object,
                           (SELECT c.relname FROM pg_class c WHERE c.oid = target), cause);
BEGIN
    IF is_needed THEN
        PERFORM scd2_engine.fail(code, message, 'Have its owner drop it, call again, and then create it again.',
                                 'It would read the rows in their old form.');
    END IF;
    RAISE WARNING USING MESSAGE = message, DETAIL = 'It keeps the columns that it has.',
                        HINT = 'Have its owner call scd2.create_views or scd2.create_timeline again.';
END $$;
