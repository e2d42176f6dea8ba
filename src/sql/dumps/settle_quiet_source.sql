-- Refuses a catch-up for a listed source that has missed too many dumps. With force, it returns "settled", the state's
-- member of that name, with the source among those that may.
CREATE FUNCTION scd2_engine.settle_quiet_source(settled jsonb, label text, missed integer, force boolean) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT force THEN
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('source %s has missed the latest %s dumps', label, missed),
            'Load its dumps, take it off the list, or put the source role into the key. '
            'To let this source miss dumps from now on, pass force => true.',
            'A dump that lacks a listed source deletes no key of any source.');
    END IF;
    RETURN coalesce(settled, '{}') || jsonb_build_object(
        'quiet_sources', coalesce(settled -> 'quiet_sources', '[]') || to_jsonb(label));
END $$;
