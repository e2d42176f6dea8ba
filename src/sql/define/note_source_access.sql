-- Notes in the state how the source is protected, and keeps a new target as closed as that. Only a first definition
-- takes the row security for meant, since dbt defines on every run.
CREATE FUNCTION scd2_engine.note_source_access(INOUT draft scd2_engine.draft)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    classes   regclass[];
    objects   oid[];
    closed_by text;
BEGIN
    SELECT array_agg(o.class::regclass), array_agg(o.object) INTO classes, objects
    FROM scd2_engine.source_objects(draft.options, quote_ident(current_user)::regrole) o;
    closed_by := coalesce(draft.state ->> 'closed_by', scd2_engine.closed_by(classes, objects));
    draft.state := draft.state || jsonb_strip_nulls(jsonb_build_object('closed_by', closed_by));
    IF draft.before IS NULL THEN
        draft.state := draft.state || jsonb_strip_nulls(jsonb_build_object(
            'settled', (scd2_engine.weigh_row_security(classes, objects, draft.state -> 'settled', true)).remembered));
    END IF;
    IF draft.new_name IS NOT NULL THEN
        PERFORM scd2_engine.withhold_defaults(closed_by, draft.target);
    END IF;
END $$;
