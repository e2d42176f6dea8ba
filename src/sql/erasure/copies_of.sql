-- The targets that an erasure from a target must reach too. A copy has the target's key by name, and takes its rows
-- from nothing but the target and other copies. Any other reader may hold the erased values under keys that the
-- filter cannot pick, and so is refused. With "columns", so is a copy that may hold them under another name. The
-- copies come in the order in which they read each other.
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
        copies := ARRAY(SELECT c FROM unnest(copies) c
                        WHERE (scd2.stored_form(c)).key @> key AND NOT scd2_engine.may_rename(c, columns));
        EXIT WHEN copies = '{}';
        erased := erased || copies;
    END LOOP;

    SELECT string_agg(reader::text, ', ' ORDER BY reader::text) INTO others
    FROM (SELECT r.reader FROM unnest(readers, inputs) r (reader, input) WHERE r.input = ANY (erased)
          UNION
          SELECT scd2_engine.readers_of(erased, coalesce(readers, '{}'))) all_readers (reader)
    WHERE reader <> ALL (erased);
    IF others IS NOT NULL THEN
        RAISE EXCEPTION 'cannot erase from all that is built on target %: %', target, others
            USING ERRCODE = 'dependent_objects_still_exist',
                  DETAIL = 'An erasure reaches only targets that you may change, that read nothing else, and that have '
                           'its key and its columns under the same names.',
                  HINT = 'Pass cascade => false to erase this target alone, and then erase from each that reads it.';
    END IF;
    RETURN erased[2:];
END $$;
