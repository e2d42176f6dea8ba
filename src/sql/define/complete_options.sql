-- The value of an option that is neither given nor inferred. What a definition once took stays, whatever a later
-- release would choose, until its strategy or its layout changes. A few defaults follow other options.
CREATE FUNCTION scd2_engine.default_of(option scd2_engine.option, strategy text, given jsonb, before jsonb) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN option.name = 'column_names' THEN NULL
        WHEN option.name = 'strategy' THEN strategy
        WHEN option.name = 'lookback' THEN CASE WHEN given ? 'loaded_at' THEN '1 day' END
        WHEN option.name = 'check_cols'
            THEN CASE WHEN given ?| '{ignore_cols,overwrite_cols,update_cols}' THEN '*'
                      ELSE option.defaults ->> strategy END
        WHEN (before ->> 'strategy', before ->> 'layout') = (strategy, layout)
             AND scd2_engine.origin_of(before, option.name) = 'default' THEN before ->> option.name
        ELSE coalesce(option.defaults ->> (layout || ' ' || strategy), option.defaults ->> strategy,
                      option.default_value) END
    FROM lower(btrim(coalesce(given ->> 'layout', 'plain'))) layout
$$;

-- Fills in what is inferred and the defaults, gives each option its usual spelling, and makes the checks that need no
-- open source and no target. "before" has the options that the target has so far, if any.
CREATE FUNCTION scd2_engine.complete_options(draft scd2_engine.draft, before jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres AS $$
DECLARE
    given    jsonb := draft.given;
    inferred jsonb := scd2_engine.infer_options(draft, before);
    options  jsonb := given || inferred;
    strategy text := scd2_engine.choose('strategy', coalesce(options ->> 'strategy', before ->> 'strategy'),
                                        (SELECT o.choices FROM scd2_engine.options() o WHERE o.name = 'strategy'));
    option   scd2_engine.option;
    value    text;
BEGIN
    options := options || jsonb_build_object(
        'given', ARRAY(SELECT o.name FROM scd2_engine.options() o WHERE given ? o.name)::text,
        'inferred', ARRAY(SELECT o.name FROM scd2_engine.options() o WHERE inferred ? o.name)::text);
    FOR option IN SELECT * FROM scd2_engine.options() o WHERE o.kind = 'option' LOOP
        value := coalesce(options ->> option.name, scd2_engine.default_of(option, strategy, given, before));
        CONTINUE WHEN value IS NULL;
        IF option.choices IS NOT NULL THEN
            value := scd2_engine.choose(option.name, value, option.choices);
        END IF;
        options := options || jsonb_build_object(option.name, value);
    END LOOP;
    IF options ->> 'layout' = 'dbt' AND given ->> 'strategy' IS NULL THEN
        PERFORM scd2_engine.fail('invalid_parameter_value', 'layout "dbt" needs a strategy',
            'Set strategy to that of the dbt snapshot, ''timestamp'' or ''check'', or to ''log'' or ''dumps''.');
    END IF;

    options := options || jsonb_build_object(
        'time_zone', scd2_engine.set_zone(btrim(options ->> 'time_zone', E' \t\n\r\f')),
        'column_names', scd2_engine.complete_roles(options)::text);
    PERFORM scd2_engine.vet_values(options, before);
    options := jsonb_strip_nulls(options || jsonb_build_object(
        'updated_at', scd2_engine.typed_constant(options ->> 'updated_at', options ->> 'layout'),
        'flag_values', array_to_string(scd2_engine.parse_list('flag_values', options ->> 'flag_values'), ','),
        'valid_to_offset', nullif((options ->> 'valid_to_offset')::interval, '0')::text));

    FOR option IN SELECT * FROM scd2_engine.options() o WHERE options ? o.name LOOP
        IF strategy <> ALL (option.strategies) AND options ->> option.name IS DISTINCT FROM option.default_value THEN
            PERFORM scd2_engine.fail('invalid_parameter_value',
                format('%s does not apply to strategy "%s"', option.name, strategy),
                format('Leave it out, or use strategy %s.',
                       regexp_replace(format('''%s''', array_to_string(option.strategies, ''', ''')),
                                      '(.*), ', E'\\1 or ')));
        ELSIF option.type = 'scd2.instant' THEN
            options := options || jsonb_build_object(option.name,
                                                     scd2_engine.fixed_instant(options ->> option.name, option.name));
        END IF;
    END LOOP;
    RETURN scd2_engine.with_loader_rule(options, before);
END $$;

-- The instant that an option means now, in the session's zone, which matters for words such as 'today'. It is written
-- as a local time unless that would be another instant.
CREATE FUNCTION scd2_engine.fixed_instant(value text, name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    utc   timestamp := scd2_engine.read_instant(scd2_engine.require_unambiguous(value, name), name, 'timestamptz');
    local text := scd2_engine.instant_text(scd2_engine.read_instant(value, name, 'timestamp'), 'date');
BEGIN
    RETURN CASE WHEN scd2_engine.read_instant(local, name, 'timestamptz') = utc THEN local
                ELSE (to_json(utc) #>> '{}') || '+00:00' END;
END $$;
