-- A type below any domain, and whether one of those forbids NULL.
CREATE FUNCTION scd2_engine.base_of(
    type regtype, typmod int,
    OUT base regtype, OUT base_typmod int, OUT forbids_null boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    above record;
BEGIN
    base := type;
    base_typmod := typmod;
    forbids_null := false;
    LOOP
        SELECT typbasetype, typtypmod, typnotnull INTO above FROM pg_type WHERE oid = base AND typtype = 'd';
        EXIT WHEN NOT FOUND;
        base := above.typbasetype;
        base_typmod := above.typtypmod;
        forbids_null := forbids_null OR above.typnotnull;
    END LOOP;
END $$;

-- The type below any domains.
CREATE FUNCTION scd2_engine.base_type(type regtype) RETURNS regtype
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT base FROM scd2_engine.base_of(type, -1)
$$;
