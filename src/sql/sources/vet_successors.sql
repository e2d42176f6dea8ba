-- Whether a source has several rows, and all have the same in a column.
CREATE FUNCTION scd2_engine.is_uniform(options jsonb, name text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN scd2_engine.value_under(options ->> 'search_path', format(
        $q$SELECT pg_catalog.count(*) OPERATOR(pg_catalog.>) 1
                  AND pg_catalog.min(value) OPERATOR(pg_catalog.=) pg_catalog.max(value)
           FROM (%s) read (value)$q$,
        (SELECT string_agg(format('SELECT pg_catalog.quote_nullable(%I) COLLATE pg_catalog."C" FROM %s source',
                                  name, item), ' UNION ALL ')
         FROM unnest(scd2_engine.source_items(options)) item)))::boolean IS TRUE;
-- Only some of the listed relations have it.
EXCEPTION WHEN undefined_column THEN
    RETURN false;
END $$;

-- Refuses a run while a list names a column that has left the source, and one that came after the target was made may
-- have taken its place, as "price_cents" does that of "price". That one would follow another rule than its forerunner.
--
-- In "columns", the member "missing" has those that have left, by option, and "starred" those that "*" stands for.
-- "settled" is the state's member of that name, and is returned as it is to be stored.
CREATE FUNCTION scd2_engine.vet_successors(target regclass, options jsonb, columns jsonb, settled jsonb, force boolean)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    known jsonb := coalesce(settled -> 'no_successor', '[]');
    pair  record;
BEGIN
    FOR pair IN
        SELECT list.key AS option, old, new, format('%I for %I', new, old) AS label
        FROM jsonb_each(columns -> 'missing') list, jsonb_array_elements_text(list.value) old,
             jsonb_array_elements_text(columns -> 'starred') new
        WHERE NOT scd2_engine.list_has(options, list.key, NULL)
          AND NOT scd2_engine.list_has(options, list.key, new)
          AND NOT (list.key <> 'partial_cols' AND scd2_engine.list_has(options, 'check_cols', new))
          AND (list.key <> 'ignore_cols' OR scd2_engine.list_has(options, 'check_cols', NULL))
          -- Columns are added at the target's end, behind the bookkeeping.
          AND NOT EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute v ON v.attrelid = a.attrelid
                          WHERE (a.attrelid, a.attname) = (target, new)
                            AND v.attname = scd2_engine.roles_of(options) ->> 'valid_from' AND a.attnum < v.attnum)
        ORDER BY 1, 2, 3
    LOOP
        CONTINUE WHEN known ? pair.label;
        -- A column that tells no row from another has no changes to lose yet.
        CONTINUE WHEN pair.option = 'check_cols' AND scd2_engine.is_uniform(options, pair.new);
        PERFORM scd2_engine.fail('object_not_in_prerequisite_state',
            format('%s of target "%s" names column "%s", which has left the source and may have a successor',
                   pair.option, scd2_engine.table_name(target), pair.old),
            format('Put its successor in its place, or take it off the list, with scd2.set_option(%L, %L, ...). '
                   'If it has none, you can also pass force => true once.', target, pair.option),
            format('The newer column "%s" is not on that list.', pair.new))
        WHERE NOT force;
        known := known || to_jsonb(pair.label);
    END LOOP;
    RETURN CASE known WHEN '[]' THEN settled
                      ELSE coalesce(settled, '{}') || jsonb_build_object('no_successor', known) END;
END $$;
