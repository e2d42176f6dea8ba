-- The journals that an erasure from a target changes: its own, and the strays of its name. Another role's table is
-- never written, since its triggers would run as the target's owner. The portable edition cannot read packed rows.
CREATE FUNCTION scd2_engine.journals_of(target regclass) RETURNS regclass[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN array_remove(ARRAY[(scd2_engine.take_turn(target)).journal], NULL)
        || ARRAY(SELECT s.journal FROM scd2_engine.stray_journals(target) s
                 WHERE s.has_same_owner AND scd2.version() LIKE '%(extension)');
END $$;
