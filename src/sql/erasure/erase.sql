-- A journal that has just grown has no statistics, and the planner could spend seconds on compiling.
CREATE PROCEDURE scd2.erase(
    target regclass,
    key_filter text DEFAULT NULL,
    columns text DEFAULT NULL,
    force boolean DEFAULT false,
    cascade boolean DEFAULT true
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    def        record := scd2_engine.take_turn(target);
    -- A column that was dropped from the target may live on in the evidence of an audit.
    known      text[] := scd2_engine.columns_of(target) || def.source_columns;
    condition  text;
    names      text[];
    name       text;
    copies     regclass[] := '{}'::regclass[];
    conditions text[];
BEGIN
    PERFORM scd2_engine.merge_waiting(target);
    condition := scd2_engine.erase_condition(target, key_filter);
    IF columns IS NOT NULL THEN
        names := ARRAY(SELECT scd2_engine.read_name(item, known) FROM unnest(scd2_engine.list_items(columns)) item);
        FOR name IN SELECT n FROM unnest(coalesce(nullif(names, '{}'), ARRAY[columns])) n WHERE n <> ALL (known) LOOP
            RAISE EXCEPTION 'target % has no column "%"', target, name
                USING ERRCODE = 'undefined_column',
                      HINT = 'List the columns to clear as in SQL: ''email, "Full Name"''.';
        END LOOP;
        PERFORM scd2_engine.require_erasable(target, names);
    END IF;

    IF force IS NOT TRUE AND scd2_engine.source_holds(target, condition, names) THEN
        RAISE EXCEPTION 'the source of target % still holds what would be erased', target
            USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = 'A later run could bring it back.',
                  HINT = 'Erase it in the source first, or pass force => true.';
    ELSIF force IS NOT TRUE THEN
        PERFORM scd2_engine.require_whole_source(target, def.options);
    END IF;

    IF cascade IS NOT FALSE THEN
        copies := scd2_engine.copies_of(target, names);
    END IF;
    -- The filter may read any of these tables, so it picks the keys of every copy before a row goes.
    FOR i IN 1 .. cardinality(copies) LOOP
        PERFORM scd2_engine.require_erasable(copies[i], names);
        conditions[i] := scd2_engine.copy_condition(target, condition, copies[i]);
    END LOOP;

    PERFORM scd2_engine.erase_from(target, condition, names);
    FOR i IN 1 .. cardinality(copies) LOOP
        PERFORM scd2_engine.merge_waiting(copies[i]);
        PERFORM scd2_engine.erase_from(copies[i], conditions[i], names);
    END LOOP;
END $$;

COMMENT ON PROCEDURE scd2.erase IS 'removes keys, or some of their values, from a target and from its copies';
