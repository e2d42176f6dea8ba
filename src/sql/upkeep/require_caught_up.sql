-- Refuses scd2.expire while a log or dumps have rows before the limit that the next catch-up would merge. Afterwards no
-- run would: their keys would keep old values for good, in versions that should have expired.
--
-- Either preview alone says too much. That of the catch-up shows the old versions that a new row ends, and that of the
-- range shows what catch-ups leave alone on purpose. The first is cheap where nothing is waiting.
CREATE FUNCTION scd2_engine.require_caught_up(target regclass, cutoff timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' AS $$
DECLARE
    form    record := scd2.stored_form(target);
    keys    text := scd2_engine.name_list(form.key);
    written text := $q$SELECT %1$s
                       FROM (SELECT (coalesce(d.version, d.stored)).* FROM scd2.diff(NULL::%2$s%3$s) d) source
                       WHERE %4$s OPERATOR(pg_catalog.<) %5$L::pg_catalog.timestamptz$q$;
    waiting text := format(written, keys, target, '', form.valid_from, cutoff);
    key     text;
BEGIN
    IF scd2_engine.as_owner(target, format('SELECT 1 FROM (%s LIMIT 1) waiting', waiting)) IS NULL THEN
        RETURN;
    END IF;
    key := scd2_engine.as_owner(target, format(
        'SELECT %s FROM (%s INTERSECT %s) key ORDER BY %s LIMIT 1', scd2_engine.key_text_sql(form.key), waiting,
        format(written, keys, target, format(', %L, %L', '-infinity', cutoff), form.valid_from, cutoff), keys));
    PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
        format('the source of target %s has rows before the limit that are not merged yet', target),
        format('First CALL scd2.merge(%L), or pass force => true.', target),
        format('One is of key %s. Later runs would ignore them.', key))
    WHERE key IS NOT NULL;
-- A source that is gone has nothing to merge.
EXCEPTION WHEN undefined_table THEN
    NULL;
END $$;
