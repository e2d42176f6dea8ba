-- The form of a target, or of a view that scd2.create_timeline made. A timeline tracks all its columns, and has the
-- time zone of its first history.
CREATE FUNCTION scd2_engine.form_of(relation regclass) RETURNS scd2_engine.reading_form
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form scd2_engine.reading_form;
    line scd2_engine.timeline;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = relation AND c.relkind = 'v') THEN
        SELECT * INTO form FROM scd2.stored_form(relation, 'source');
        RETURN form;
    END IF;

    line := scd2_engine.read_timeline(relation);
    IF line.histories IS NULL THEN
        RAISE EXCEPTION 'view % is not a timeline', relation
            USING ERRCODE = 'wrong_object_type',
                  HINT = 'Give a target, or a view that scd2.create_timeline made and that nobody has edited.';
    END IF;
    form.key := line.key_names;
    form.tracked := line.names;
    form.time_type := 'timestamptz';
    form.time_zone := (scd2.stored_form(line.histories[1])).time_zone;
    form.valid_from := 'source.valid_from';
    form.valid_to := 'source.valid_to';
    form.event_at := form.valid_from;
    form.is_open := '(source.valid_to IS NULL)';
    form.is_marker := 'false';
    form.ends_after := '(source.valid_to OPERATOR(pg_catalog.>) (%1$s) OR source.valid_to IS NULL)';
    RETURN form;
END $$;
