CREATE FUNCTION scd2_engine.refuse_late(key text, at text, open_from text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT scd2_engine.fail('datetime_field_overflow',
        format('key %s has an event at %s, which is not before valid_to_current (%s)', key, at, open_from),
        'Correct the row, or choose a later valid_to_current.')
$$;
