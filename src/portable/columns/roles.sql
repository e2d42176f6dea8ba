-- The slots for the bookkeeping columns, and for what a change keeps of the stored row.

-- The condition that another key might have the same joined text as that of a change "c": a part is empty, or holds
-- one of the strings that join them.
CREATE FUNCTION scd2_engine.is_ambiguous_sql(job scd2_engine.job, custom text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    separators text[] := '{|}' || ARRAY(
        SELECT replace(m[1], '''''', '''') FROM regexp_matches(custom, '''((?:[^'']|'''')*)''', 'g') m
        WHERE m[1] <> '');
BEGIN
    RETURN (
        SELECT string_agg(format(CASE s WHEN '' THEN 'c.k%s::text COLLATE "C" = %L'
                                        ELSE 'strpos(c.k%s::text COLLATE "C", %L) > 0' END, k.i, s), ' OR ')
        FROM unnest(job.key) WITH ORDINALITY k (name, i)
        CROSS JOIN scd2_engine.field_named((job.form).fields, k.name) f
        JOIN pg_type t ON t.oid = f.base
        CROSS JOIN unnest(separators || '{""}') s
        WHERE s = '' OR cardinality(job.key) > 1 AND t.typcategory NOT IN ('N', 'D') AND f.base <> 'uuid'::regtype);
END $$;

-- The scd_id of a change "c". dbt takes the md5 of the key's parts and the time, joined by "|", with NULL as ''. So
-- does this, except for keys whose joined text another key might share.
CREATE FUNCTION scd2_engine.id_sql(job scd2_engine.job) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    custom text := (scd2_engine.read_key_expression(job, 'scd_id_key', job.options ->> 'scd_id_key')).sql;
    joined text;
BEGIN
    IF custom IS NULL THEN
        joined := scd2_engine.render(job.slots, $sql$concat_ws('|', {keys|coalesce(c.@::text, '')})$sql$);
    ELSIF scd2_engine.has_subquery(custom) THEN
        PERFORM scd2_engine.fail('feature_not_supported', 'scd_id_key cannot have a subquery',
            'Give an expression over the key''s columns.');
    ELSE
        joined := scd2_engine.render(job.slots, '(SELECT {custom}::text FROM (SELECT {keys|c.@ AS @name}) source)',
            'custom', custom);
    END IF;
    -- dbt derives a marker's id from that of the version that it ends.
    RETURN scd2_engine.render(job.slots, $sql$
        md5(coalesce({inherited_id}
                     CASE WHEN {is_ambiguous} THEN NULL ELSE {joined} COLLATE "C" END,
                     concat({keys|'|', coalesce(octet_length(c.@::text), -1), '|', c.@::text COLLATE "C"}) COLLATE "C")
            || '|' || c.at::{time_type}::text)$sql$,
        'inherited_id', scd2_engine.only_if(job.on_current AND job.roles ? 'is_deleted',
            'CASE WHEN c.gone THEN c.id END,'),
        'is_ambiguous', scd2_engine.is_ambiguous_sql(job, custom), 'joined', joined, 'time_type', job.time_type::text);
END $$;

-- What a change "c" writes into the bookkeeping column of a role.
CREATE FUNCTION scd2_engine.role_value_sql(job scd2_engine.job, role text, field scd2_engine.field) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    words text[];
BEGIN
    CASE role
    WHEN 'valid_from' THEN
        RETURN 'c.starts';
    WHEN 'valid_to' THEN
        RETURN format('CASE WHEN c.until < ''infinity'' THEN c.until%s ELSE %s END',
                      CASE WHEN job.options ? 'valid_to_offset' THEN ' - ' || scd2_engine.offset_sql(job) END,
                      CASE WHEN job.options ? 'valid_to_current' THEN (job.form).open_from_sql ELSE 'NULL' END);
    WHEN 'is_deleted' THEN
        words := scd2_engine.flag_words(job.options, field.base);
        RETURN format('CASE WHEN c.gone THEN %L ELSE %L END', words[1], words[2]);
    WHEN 'is_current' THEN
        words := scd2_engine.flag_words(job.options, field.base);
        RETURN format('CASE c.until WHEN ''infinity'' THEN %L ELSE %L END', words[1], words[2]);
    WHEN 'scd_id' THEN
        -- Facts may hold an id, so it changes only with its event.
        RETURN format('CASE WHEN c.at = c.old_at THEN c.old_id ELSE %s END', scd2_engine.id_sql(job));
    WHEN 'updated_at' THEN
        -- A version that begins at as_of still records the source's own time, as in dbt.
        RETURN format($sql$CASE WHEN c.at = c.old_at AND NOT c.is_source THEN c.old_updated
                                WHEN NOT c.gone AND %1$s IS NOT NULL THEN %1$s::%2$s
                                ELSE c.at::%2$s END$sql$,
                      CASE WHEN job.options ? 'updated_at' AND ((job.mapping).is_cast OR job.on_current) THEN 'c.seen'
                           ELSE 'c.at' END, field.base);
    WHEN 'version_number' THEN
        RETURN 'c.number';
    WHEN 'written_at' THEN
        RETURN scd2_engine.instant_sql(job.clock, 'timestamptz');
    ELSE
        RAISE internal_error USING MESSAGE = format('there is no role "%s"', role);
    END CASE;
END $$;

-- The slots of the group "roles". Each one's alias is its role.
CREATE FUNCTION scd2_engine.role_slots(job scd2_engine.job, OUT slots scd2_engine.slot[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    role  text;
    field scd2_engine.field;
    slot  scd2_engine.slot;
BEGIN
    FOREACH role IN ARRAY
        '{valid_from,valid_to,is_deleted,is_current,scd_id,updated_at,version_number,written_at}'::text[]
    LOOP
        CONTINUE WHEN NOT job.roles ? role;
        field := scd2_engine.role_field(job, role);
        slot.alias := role;
        slot.name := field.name;
        -- A cast would cut a string that is too long, where an assignment refuses it.
        slot.source := format('(%s)::%s', scd2_engine.role_value_sql(job, role, field),
            format_type(field.base, CASE WHEN field.base::text LIKE 'char%' THEN -1 ELSE field.base_typmod END));
        slot.groups := CASE WHEN role IN ('valid_to', 'is_current', 'version_number', 'written_at')
                            THEN ARRAY['roles', 'ending'] ELSE ARRAY['roles'] END;
        slots := slots || slot;
    END LOOP;
END $$;

-- A slot of the group "old". "source" is its value in a row "s" of scd2_stored, and "stored" where that gets it from.
CREATE FUNCTION scd2_engine.old_slot(alias text, source text, type text, stored text DEFAULT NULL)
RETURNS scd2_engine.slot IMMUTABLE
RETURN ROW(alias, NULL, source, stored, type, NULL, NULL, NULL,
           CASE WHEN stored IS NULL THEN ARRAY['old'] ELSE ARRAY['old', 'old_roles'] END)::scd2_engine.slot;

-- What a change keeps of the stored row.
CREATE FUNCTION scd2_engine.old_slots(job scd2_engine.job, OUT slots scd2_engine.slot[]) LANGUAGE plpgsql STABLE AS $$
DECLARE
    clock text := (job.form).clock;
BEGIN
    slots := ARRAY[scd2_engine.old_slot('place_table', 's.place_table', 'oid'),
                   scd2_engine.old_slot('place', 's.place', 'tid'),
                   scd2_engine.old_slot('old_at', 's.at', clock),
                   scd2_engine.old_slot('old_starts', 's.starts', clock),
                   scd2_engine.old_slot('old_until', 's.until', clock)];
    IF job.roles ? 'version_number' THEN
        slots := slots || scd2_engine.old_slot('old_number', 's.old_number', 'bigint');
    END IF;
    IF scd2_engine.has_slots(job.slots, 'identities') THEN
        slots := slots || scd2_engine.old_slot('old_identities',
            scd2_engine.render(job.slots, 'ROW({identities|s.@})::text'), 'text');
    END IF;
    IF job.roles ? 'scd_id' THEN
        slots := slots || scd2_engine.old_slot('old_id', 's.old_id', 'text',
            scd2_engine.role_sql(job, 'scd_id') || '::text');
    END IF;
    IF job.roles ? 'updated_at' THEN
        slots := slots || scd2_engine.old_slot('old_updated', 's.old_updated',
            (scd2_engine.role_field(job, 'updated_at')).base::text, scd2_engine.role_sql(job, 'updated_at'));
    END IF;
END $$;
