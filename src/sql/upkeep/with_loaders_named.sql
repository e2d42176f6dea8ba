-- A target's options, with each loader's column that its "*" covers named, where a new definition's would not cover it.
CREATE FUNCTION scd2_engine.with_loaders_named(target regclass, options jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    anew     jsonb := scd2_engine.with_loader_rule(options - 'tracks_loaders', NULL);
    departed jsonb := (SELECT t.state -> 'departed' FROM scd2.targets t WHERE t.target = with_loaders_named.target);
    option   text;
    name     text;
BEGIN
    IF anew = options THEN
        RETURN options;
    END IF;
    FOREACH name IN ARRAY (scd2.stored_form(target)).tracked LOOP
        CONTINUE WHEN NOT scd2_engine.is_loader_column(anew, name) OR departed ? name;
        FOREACH option IN ARRAY '{check_cols,partial_cols}'::text[] LOOP
            IF scd2_engine.list_has(options, option, NULL) AND NOT scd2_engine.list_has(options, option, name) THEN
                options := options || jsonb_build_object(option, format('%s, %I', options ->> option, name));
            END IF;
        END LOOP;
    END LOOP;
    RETURN options;
END $$;
