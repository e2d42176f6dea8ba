-- The targets that an erasure from a target must reach too, in the order in which they read each other. A copy has the
-- target's key by name, takes its rows from nothing but the target and other copies, and passes why_no_copy. Any other
-- reader may hold the erased values where the filter cannot pick them, and so is refused.
CREATE FUNCTION scd2_engine.copies_of(target regclass, columns text[]) RETURNS regclass[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key        text[] := (scd2.stored_form(target)).key;
    erased     regclass[] := ARRAY[target];
    readers    regclass[];  -- with the next two, the pairs of a target and a relation that it reads
    inputs     regclass[];
    gives_rows boolean[];
    copies     regclass[];
    others     text;
    reasons    text;
BEGIN
    -- These are the targets whose source the caller can look into.
    WITH own AS MATERIALIZED (
        SELECT t.target, t.options, c.relowner FROM scd2.targets t JOIN pg_class c ON c.oid = t.target
        WHERE scd2_engine.may_act_as(c.relowner) AND NOT pg_is_other_temp_schema(c.relnamespace))
    SELECT array_agg(o.target), array_agg(r.relation), array_agg(r.gives_rows) INTO readers, inputs, gives_rows
    FROM own o, scd2_engine.relations_behind(o.options, o.relowner) r;

    LOOP
        copies := ARRAY(
            SELECT r.reader FROM unnest(readers, inputs, gives_rows) r (reader, input, gives_rows)
            WHERE r.reader <> ALL (erased) AND r.input <> r.reader AND r.gives_rows
            GROUP BY r.reader HAVING bool_and(r.input = ANY (erased)) ORDER BY r.reader::text);
        copies := ARRAY(SELECT c FROM unnest(copies) c WHERE (scd2.stored_form(c)).key @> key);
        EXIT WHEN copies = '{}';
        erased := erased || copies;
    END LOOP;

    SELECT string_agg(a.reader::text, ', ' ORDER BY a.reader::text),
           string_agg(format('Target %s %s.', a.reader, reason), ' ' ORDER BY a.reader::text)
    INTO others, reasons
    FROM (SELECT r.reader FROM unnest(readers, inputs) r (reader, input) WHERE r.input = ANY (erased)
          UNION
          SELECT scd2_engine.readers_of(erased, coalesce(readers, '{}'))
          EXCEPT
          SELECT target) a (reader),
         coalesce(scd2_engine.why_no_copy(
                      a.reader, ARRAY(SELECT r.input FROM unnest(readers, inputs, gives_rows) r (reader, input, gives)
                                      WHERE r.reader = a.reader AND r.gives), erased, columns),
                  CASE WHEN a.reader <> ALL (erased) THEN 'is no plain copy' END) reason
    WHERE reason IS NOT NULL;
    IF others IS NOT NULL THEN
        RAISE EXCEPTION 'cannot erase from all that is built on target %: %', target, others
            USING ERRCODE = 'dependent_objects_still_exist',
                  DETAIL = reasons,
                  HINT = 'Pass cascade => false to erase this target alone, and then erase from each that reads it.';
    END IF;
    RETURN erased[2:];
END $$;
