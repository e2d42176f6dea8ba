-- The column that has a role in a target: its type below any domain, and for a time the smallest step that it can hold.
-- All is NULL if the role is not in use.
CREATE FUNCTION scd2_engine.role_column(draft scd2_engine.draft, role text,
                                        OUT name text, OUT type regtype, OUT typmod int, OUT step interval)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.attname, b.base, b.base_typmod,
           CASE WHEN b.base = 'date'::regtype THEN interval '1 day'
                WHEN b.base_typmod BETWEEN 0 AND 6 THEN interval '1 second' / 10 ^ b.base_typmod
                ELSE interval '1 us' END
    FROM pg_attribute a, scd2_engine.base_of(a.atttypid, a.atttypmod) b
    WHERE a.attrelid = draft.target AND a.attname = scd2_engine.roles_of(draft.options) ->> role
$$;

-- Refuses bookkeeping columns that cannot hold all that a run would write to them.
CREATE FUNCTION scd2_engine.vet_role_columns(draft scd2_engine.draft) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres AS $$
DECLARE
    starts     record := scd2_engine.role_column(draft, 'valid_from');
    ends       record := scd2_engine.role_column(draft, 'valid_to');
    end_offset interval := (draft.options ->> 'valid_to_offset')::interval;
BEGIN
    IF draft.options ->> 'strategy' IN ('timestamp', 'check')
       AND scd2_engine.origin_of(draft.options, 'time_zone') = 'inferred'
       AND scd2_engine.origin_of(draft.before, 'time_zone') <> 'inferred'
       AND starts.type <> 'timestamptz'::regtype THEN
        PERFORM scd2_engine.fail('invalid_parameter_value',
            format('time_zone is required, because column "%s" has no zone and the session is not in UTC', starts.name),
            'Give the zone of its values. dbt writes them in the session''s.');
    END IF;

    PERFORM scd2_engine.fail('datatype_mismatch', format('column "%s" of target "%s" %s', name, draft.name, problem),
                             hint)
    FROM (VALUES (ends.step > starts.step, ends.name, format('is coarser than "%s"', starts.name),
                  'Ends would be rounded, and versions would overlap. Give valid_to the precision of valid_from.'),
                 (extract(epoch FROM end_offset) % extract(epoch FROM ends.step) <> 0, ends.name,
                  format('is too coarse for valid_to_offset (%s)', end_offset),
                  'Give a multiple of the column''s smallest step, such as ''1 day'' for a date.'),
                 (ends.type = 'date'::regtype AND (draft.source).valid_until_type <> 'date'::regtype, ends.name,
                  'is a date, and would lose the time of valid_until',
                  'Cast valid_until to date, or updated_at and the target''s times to a timestamp.')
          UNION ALL
          -- The modifier of a string type is its length and 4.
          SELECT flag.typmod >= 4 AND length(word) > flag.typmod - 4, flag.name, format('is too short for "%s"', word),
                 'Give its true and false with flag_values, as in flag_values => ''Y,N''.'
          FROM unnest('{is_deleted,is_current}'::text[]) role, scd2_engine.role_column(draft, role) flag,
               unnest(scd2_engine.flag_words(draft.options, flag.type)) word
    ) checks (fails, name, problem, hint) WHERE fails;
END $$;
