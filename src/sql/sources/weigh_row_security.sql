-- Compares the row security on what a source names with that in "settled", the state's member of that name.
-- "hidden_in" lists the tables in which it may newly hide rows, or is NULL. "remembered" is the member as it is to
-- be stored if the call succeeds. With "settles", all that is in force is meant.
--
-- What is remembered must hide no row that a run has seen. So it follows policies that widen, stays while they only
-- narrow, and is forgotten once a run has read under policies that cannot be compared with it.
CREATE FUNCTION scd2_engine.weigh_row_security(classes regclass[], objects oid[], settled jsonb, settles boolean,
                                               OUT remembered jsonb, OUT hidden_in text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before  CONSTANT jsonb[] := ARRAY(SELECT jsonb_array_elements(settled -> 'row_security'));
    meant   jsonb[] := '{}'::jsonb[];
    tables  text[] := '{}'::text[];
    present jsonb;
BEGIN
    FOR present IN SELECT jsonb_array_elements(scd2_engine.row_security_of(classes, objects)) LOOP
        IF settles OR EXISTS (SELECT FROM unnest(before) b WHERE scd2_engine.shows_no_less(present, b)) THEN
            meant := array_append(meant, present);
        ELSE
            meant := meant || ARRAY(SELECT b FROM unnest(before) b WHERE scd2_engine.shows_no_less(b, present));
            tables := tables || format('%s (read as role "%s")', present ->> 'table', present ->> 'role');
        END IF;
    END LOOP;

    remembered := coalesce(settled, '{}') - 'row_security';
    IF cardinality(meant) > 0 THEN
        remembered := remembered || jsonb_build_object('row_security', meant);
    END IF;
    remembered := nullif(remembered, '{}');
    hidden_in := nullif(array_to_string(tables, ', '), '');
END $$;
