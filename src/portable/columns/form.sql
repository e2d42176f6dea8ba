-- Fills in job.form: how the target stores versions. None of it needs the source.

-- The bookkeeping column of a role. Its fields are NULL if the role is not in use.
CREATE FUNCTION scd2_engine.role_field(job scd2_engine.job, role text) RETURNS scd2_engine.field IMMUTABLE
RETURN scd2_engine.field_named((job.form).fields, job.roles ->> role);

-- That column in a row "source", or NULL.
CREATE FUNCTION scd2_engine.role_sql(job scd2_engine.job, role text) RETURNS text IMMUTABLE
RETURN 'source.' || quote_ident(job.roles ->> role);

-- An instant as the column of a role would store it.
CREATE FUNCTION scd2_engine.round_to(job scd2_engine.job, role text, INOUT at timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    field scd2_engine.field := scd2_engine.role_field(job, role);
BEGIN
    IF field.base = 'date'::regtype THEN
        at := at::date;
    ELSIF field.base_typmod >= 0 THEN
        EXECUTE format('SELECT $1::timestamp(%s)', field.base_typmod) INTO at USING at;
    END IF;
END $$;

-- valid_to_offset as a fixed length, whatever the time zone.
CREATE FUNCTION scd2_engine.offset_sql(job scd2_engine.job) RETURNS text STABLE
RETURN format('''%s seconds''::pg_catalog.interval',
              trim_scale(extract(epoch FROM coalesce((job.options ->> 'valid_to_offset')::interval, '0'))));

-- The truth of a stored flag, which is NULL if the column holds neither value. NULL if the role is not in use.
CREATE FUNCTION scd2_engine.flag_sql(job scd2_engine.job, role text, prefix text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    field scd2_engine.field := scd2_engine.role_field(job, role);
BEGIN
    RETURN scd2_engine.flag_truth_sql(prefix || quote_ident(field.name), field.base, job.options);
END $$;

-- How to read a row of the target, as SQL that means the same under any settings. scd2.stored_form describes it.
CREATE FUNCTION scd2_engine.reading_of(
    job scd2_engine.job, prefix text,
    OUT valid_from text, OUT valid_to text, OUT is_open text, OUT is_marker text, OUT ends_after text
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored_end text := prefix || quote_ident(job.roles ->> 'valid_to');
    gap        text := CASE WHEN job.options ? 'valid_to_offset' THEN scd2_engine.offset_sql(job) END;
BEGIN
    valid_from := prefix || quote_ident(job.roles ->> 'valid_from');
    valid_to := format('CASE WHEN %1$s OPERATOR(pg_catalog.<) %2$s THEN (%1$s%3$s)::pg_catalog.%4$s END',
                       stored_end, (job.form).open_from_sql, ' OPERATOR(pg_catalog.+) ' || gap,
                       (SELECT typname FROM pg_type WHERE oid = job.time_type));
    is_open := format('(%1$s IS NULL OR %1$s OPERATOR(pg_catalog.>=) %2$s)', stored_end, (job.form).open_from_sql);
    is_marker := coalesce('(' || scd2_engine.flag_sql(job, 'is_deleted', prefix) || ' IS TRUE)', 'false');
    ends_after := format('(%s OPERATOR(pg_catalog.>) ((%%1$s)%s) OR %s)',
                         replace(stored_end, '%', '%%'), ' OPERATOR(pg_catalog.-) ' || gap,
                         replace(is_open, '%', '%%'));
END $$;

-- Refuses a target for lack of a column. "purpose" is a role or an option.
CREATE FUNCTION scd2_engine.refuse_no_column(target text, name text, purpose text) RETURNS boolean STABLE
RETURN scd2_engine.fail('undefined_column', format('target "%s" has no column "%s" for %s', target, name, purpose),
    'Add the column, or call scd2.define with the names that the target has.');

-- Refuses a target whose bookkeeping columns are missing or of the wrong type.
CREATE FUNCTION scd2_engine.require_roles(job scd2_engine.job) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    times  regtype[] := '{timestamptz,timestamp,date}'::regtype[];
    words  regtype[] := '{text,varchar,bpchar}'::regtype[];
    counts regtype[] := '{int2,int4,int8}'::regtype[];
    role   record;
    field  scd2_engine.field;
BEGIN
    FOR role IN
        SELECT * FROM (VALUES
            ('valid_from', times, 'timestamptz, timestamp or date'),
            ('valid_to', ARRAY[job.time_type], 'that of valid_from'),
            ('is_deleted', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('is_current', words || counts || 'bool'::regtype, 'boolean, text or an integer'),
            ('scd_id', words || 'uuid'::regtype, 'text or uuid'),
            ('updated_at', times, 'timestamptz, timestamp or date'),
            ('version_number', counts, 'an integer'),
            ('written_at', times, 'timestamptz, timestamp or date')) r (name, types, wanted)
        WHERE job.roles ? r.name
    LOOP
        field := scd2_engine.role_field(job, role.name);
        IF field.name IS NULL OR field.is_generated THEN
            PERFORM scd2_engine.refuse_no_column(job.name, job.roles ->> role.name, role.name);
        ELSIF field.base <> ALL (role.types) THEN
            PERFORM scd2_engine.fail('datatype_mismatch',
                format('column "%s" of target "%s" is of type %s', field.name, job.name, field.base),
                format('The type of %s must be %s.', role.name, role.wanted));
        END IF;
    END LOOP;
END $$;

-- The slots of the key, as the target stores it.
CREATE FUNCTION scd2_engine.key_slots(job scd2_engine.job, OUT slots scd2_engine.slot[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    field scd2_engine.field;
BEGIN
    slots := '{}';
    FOR i IN 1 .. cardinality(job.key) LOOP
        field := scd2_engine.field_named((job.form).fields, job.key[i]);
        IF field.name IS NULL OR field.is_generated THEN
            PERFORM scd2_engine.refuse_no_column(job.name, job.key[i], 'the key');
        END IF;
        slots := slots || scd2_engine.slot_of('k' || i, field, NULL, true, '{keys,columns,written}');
    END LOOP;
END $$;

-- The state's expired_before on the clock: the first instant from then on that begins a bucket, and that valid_from
-- can hold.
CREATE FUNCTION scd2_engine.expiry_of(job scd2_engine.job, OUT expired_before timestamp) LANGUAGE plpgsql STABLE AS $$
DECLARE
    in_utc timestamp := scd2_engine.instant_of(job.state -> 'expired_before');
    field  scd2_engine.field := scd2_engine.role_field(job, 'valid_from');
    lift   interval;
    at     timestamp;
BEGIN
    expired_before := scd2_engine.to_clock(in_utc, job.time_type);
    IF NOT isfinite(expired_before) THEN
        RETURN;
    END IF;
    -- What makes the column round up.
    lift := CASE WHEN field.base = 'date'::regtype THEN '1 day'
                 WHEN field.base_typmod BETWEEN 0 AND 5 THEN interval '0.5 second' / 10 ^ field.base_typmod
                 ELSE '1 us' END;
    -- Where the clock skips midnight, the day begins at 01:00, and none of it has expired.
    FOREACH at IN ARRAY ARRAY[expired_before, scd2_engine.earliest_clock(in_utc, job.time_type)] LOOP
        expired_before := scd2_engine.round_to(job, 'valid_from', at - interval '1 us' + lift);
        expired_before := upper(scd2_engine.whole_buckets('-infinity', expired_before, job.time_type, job.grain));
        EXIT WHEN expired_before = at;
    END LOOP;
END $$;

-- Looks at the target's key and bookkeeping columns. The job's slots are then those of the key.
CREATE FUNCTION scd2_engine.read_form(INOUT job scd2_engine.job) LANGUAGE plpgsql STABLE AS $$
DECLARE
    form          scd2_engine.form;
    start         scd2_engine.field;
    reading       record;
    is_unreadable text;
BEGIN
    form.fields := scd2_engine.fields_of(job.target);
    job.form := form;
    start := scd2_engine.role_field(job, 'valid_from');
    job.time_type := start.base;
    PERFORM scd2_engine.require_roles(job);
    job.slots := scd2_engine.key_slots(job);

    form.target := scd2_engine.qualified(job.target);
    form.start_type := format_type(start.base, start.base_typmod);
    form.clock := CASE job.time_type WHEN 'timestamptz'::regtype THEN 'timestamptz' ELSE 'timestamp' END;
    form.open_from := scd2_engine.round_to(job, 'valid_to', coalesce(
        scd2_engine.read_instant(job.options ->> 'valid_to_current', 'valid_to_current', job.time_type), 'infinity'));
    form.open_from_sql := scd2_engine.instant_sql(form.open_from, job.time_type);
    job.form := form;

    reading := scd2_engine.reading_of(job, 'source.');
    form.valid_from := reading.valid_from;
    form.is_open := reading.is_open;
    form.is_marker := reading.is_marker;
    form.until := format('coalesce(%s::%s, ''infinity'')',
                         CASE WHEN job.options ?| '{valid_to_current,valid_to_offset}' THEN reading.valid_to
                              ELSE scd2_engine.role_sql(job, 'valid_to') END, form.clock);
    form.is_sound := coalesce(
        '(' || scd2_engine.flag_sql(job, 'is_current', 'source.') || ' IS NOT DISTINCT FROM ' || form.is_open || ')',
        'true');
    is_unreadable := 'num_nulls(' || scd2_engine.role_sql(job, 'is_deleted') || ') < '
                  || 'num_nulls(' || scd2_engine.flag_sql(job, 'is_deleted', 'source.') || ')';
    form.bookkeeping := format($sql$
        %s::%s AS starts, %s AS until, %s AS gone, %s AS is_sound, %s AS is_unreadable, %s::bigint AS old_number,
        source.tableoid AS place_table, source.ctid AS place$sql$,
        form.valid_from, form.clock, form.until, form.is_marker, form.is_sound, coalesce(is_unreadable, 'false'),
        coalesce(scd2_engine.role_sql(job, 'version_number'), 'NULL'));
    form.key_text := scd2_engine.render(job.slots,
        'scd2_engine.key_text({names}{keys:, CASE WHEN num_nulls(@) = 0 THEN concat(@) END})',
        'names', quote_literal(scd2_engine.name_list(job.key)));

    job.form := form;
    job.expired_before := scd2_engine.expiry_of(job);
END $$;
