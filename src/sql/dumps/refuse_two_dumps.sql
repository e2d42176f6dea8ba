-- Refuses a key that has rows at two instants of one day, under a grain that nobody chose.
CREATE FUNCTION scd2_engine.refuse_two_dumps(key text, earlier text, later text) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT scd2_engine.fail('cardinality_violation',
        format('key %s has rows at %s and at %s, which are on one day', key, earlier, later),
        'Set grain to a unit that tells the dumps apart, such as ''hour'' or ''none''. '
        'If a day is one dump, confirm that with grain => ''day''.',
        'Two dumps of one day would count as one, and a key that the second lacks would not be deleted.')
$$;
