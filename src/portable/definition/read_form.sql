-- Looks at the target's key and bookkeeping columns. It needs no source.
CREATE FUNCTION scd2_engine.read_form(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    at     timestamp;
    times  regtype[] := '{timestamptz,timestamp,date}'::regtype[];
    words  regtype[] := '{text,varchar,bpchar}'::regtype[];
    counts regtype[] := '{int2,int4,int8}'::regtype[];
    role   record;
    field  scd2_engine.field;
    clock  text;
    until  text;
    form   jsonb;
BEGIN
    job.fields := scd2_engine.fields_of(job.target);
    job.time_type := (scd2_engine.field_named(job.fields, job.roles ->> 'valid_from')).base;
    job.slots := '{}';
    FOR role IN
        SELECT r.*, job.roles ->> r.name AS column_name FROM (VALUES
            ('valid_from', times, 'timestamptz, timestamp or date'), ('valid_to', ARRAY[job.time_type], 'that of valid_from'),
            ('is_deleted', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('is_current', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('scd_id', words || 'uuid'::regtype, 'text or uuid'), ('updated_at', times, 'timestamptz, timestamp or date'),
            ('version_number', counts, 'an integer'), ('written_at', times, 'timestamptz, timestamp or date')) r (name, types, wanted)
        WHERE job.roles ? r.name
        UNION ALL SELECT 'the key', NULL, NULL, k FROM unnest(job.key) k
    LOOP
        field := scd2_engine.field_named(job.fields, role.column_name);
        IF field.name IS NULL OR field.is_generated THEN
            PERFORM scd2_engine.fail('undefined_column', format('target "%s" has no column "%s" for %s', job.name, role.column_name, role.name),
                'Add the column, or call scd2.define with the names that the target has.');
        ELSIF field.base <> ALL (role.types) THEN
            PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" is of type %s', field.name, job.name, field.base),
                format('The type of %s must be %s.', role.name, role.wanted));
        ELSIF role.name = 'the key' THEN
            job.slots := job.slots || scd2_engine.slot_of('k' || cardinality(job.slots) + 1, field, NULL, true, '{keys,columns,written}');
        ELSIF role.name <> 'valid_from' THEN
            job.vars := job.vars || jsonb_build_object(role.name, true, role.name || '_name', quote_literal(field.name),
                                                       role.name || '_column', 'source.' || quote_ident(field.name));
        END IF;
    END LOOP;

    job.open_from := scd2_engine.round_to(job, 'valid_to', coalesce(
        scd2_engine.read_instant(job.options ->> 'valid_to_current', 'valid_to_current', job.time_type), 'infinity'));
    job.expired := scd2_engine.to_clock(scd2_engine.instant_of(job.state -> 'expired_before'), job.time_type);
    -- Expired time ends with the first instant that begins a bucket, and that valid_from can hold.
    IF isfinite(job.expired) THEN
        field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
        -- Where the clock skips midnight, the day begins at 01:00, and none of it has expired.
        FOREACH at IN ARRAY ARRAY[job.expired, scd2_engine.earliest_clock(scd2_engine.instant_of(job.state -> 'expired_before'), job.time_type)] LOOP
            job.expired := scd2_engine.round_to(job, 'valid_from', at - interval '1 us' + CASE WHEN field.base = 'date'::regtype THEN '1 day'
                WHEN field.base_typmod BETWEEN 0 AND 5 THEN interval '0.5 second' / 10 ^ field.base_typmod ELSE '1 us' END);
            job.expired := upper(scd2_engine.widen(job, '-infinity', job.expired));
            EXIT WHEN job.expired = at;
        END LOOP;
    END IF;
    clock := CASE job.time_type WHEN 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END;
    form := scd2_engine.form_of(job, 'source.');
    until := format('coalesce(%s::%s, ''infinity'')', CASE WHEN job.options ?| '{valid_to_current,valid_to_offset}' THEN form ->> 'valid_to'
                                                           ELSE job.vars ->> 'valid_to_column' END, clock);
    form := form || jsonb_build_object('is_sound', coalesce('(' || scd2_engine.flag_sql(job, 'is_current', 'source.') || ' IS NOT DISTINCT FROM ' || (form ->> 'is_open') || ')', 'true'));
    field := scd2_engine.field_named(job.fields, job.roles ->> 'valid_from');
    job.vars := job.vars || form || jsonb_build_object(
        'target', scd2_engine.qualified(job.target), 'name', quote_literal(job.name), 'time_type', job.time_type, 'clock', clock, 'until', until,
        'start_type', format_type(field.base, field.base_typmod),
        'valid_from_name', quote_literal(job.roles ->> 'valid_from'), 'open_from', scd2_engine.instant_sql(job.open_from, job.time_type),
        'offset', scd2_engine.offset_sql(job), 'has_offset', job.options ? 'valid_to_offset', 'offset_text', quote_nullable(job.options ->> 'valid_to_offset'),
        'key_names', quote_literal(scd2_engine.name_list(job.key)),
        'key_text', format('scd2_engine.key_text(%L%s)', scd2_engine.name_list(job.key), scd2_engine.render(job, '{keys:, CASE WHEN num_nulls(@) = 0 THEN concat(@) END}')),
        'stored_form', format('%s::%s AS starts, %s AS until, %s AS gone, %s AS is_sound, %s AS is_unreadable, %s::bigint AS old_number, source.tableoid AS place_table, source.ctid AS place',
                              form ->> 'valid_from', clock, until, form ->> 'is_marker', form ->> 'is_sound',
                              coalesce('num_nulls(' || (job.vars ->> 'is_deleted_column') || ') < num_nulls(' || scd2_engine.flag_sql(job, 'is_deleted', 'source.') || ')', 'false'),
                              coalesce(job.vars ->> 'version_number_column', 'NULL')));
END $$;
