CREATE FUNCTION scd2_engine.amend(
    target regclass,
    options jsonb DEFAULT NULL,
    columns text[] DEFAULT NULL,
    expired_before timestamptz DEFAULT NULL,
    expired_rows jsonb DEFAULT NULL,
    ranks jsonb DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    job    scd2_engine.job := scd2_engine.open_target(target, true);
    source scd2_engine.source;
    old    text;
    new    text;
BEGIN
    PERFORM scd2_engine.vet_amendment(options, expired_before);
    IF array_position(columns, NULL) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'null array element not allowed in this context';
    END IF;

    -- What is remembered for stored_form follows a rename: one name has left, and the target has a column in its place.
    old := (SELECT min(n) FROM jsonb_array_elements_text(job.state -> 'columns') n WHERE n <> ALL (columns));
    new := coalesce((SELECT min(n) FROM unnest(columns) n WHERE NOT job.state -> 'columns' ? n), old);
    SELECT array_replace(ARRAY(SELECT jsonb_array_elements_text(t.portable -> 'tracked')), old, new),
           array_replace(ARRAY(SELECT jsonb_array_elements_text(t.portable -> 'time_columns')), old, new)
    INTO source.tracked, source.time_columns FROM scd2.targets t WHERE t.target = amend.target;
    source.starred := source.tracked;
    job.source := source;

    job.options := job.options || coalesce(options, '{}');
    job.state := job.state || jsonb_strip_nulls(jsonb_build_object('columns', columns, 'expired_rows', expired_rows));
    job.state := job.state || jsonb_strip_nulls(jsonb_build_object('slices', ranks -> 'slices',
                                                                   'positions', ranks -> 'positions'));
    job.state := scd2_engine.with_instant(job.state,
        greatest(scd2_engine.instant_of(job.state -> 'expired_before'), expired_before AT TIME ZONE 'UTC'),
        'expired_before');
    PERFORM scd2_engine.save(job);
END $$;

COMMENT ON FUNCTION scd2_engine.amend IS 'internal: stores what scd2.rename_column, scd2.erase and scd2.expire change';
