-- Takes the turn of a table that may have no definition yet, and returns the one that it has.
CREATE FUNCTION scd2_engine.take_first_turn(relation regclass, OUT before scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    entry scd2_engine.own_entries;
BEGIN
    PERFORM scd2_engine.require_owner(relation);
    INSERT INTO scd2_engine.own_entries AS e (last_oid) VALUES (relation)
    ON CONFLICT (target) DO UPDATE SET turn = e.turn + 1 RETURNING * INTO entry;
    PERFORM scd2_engine.lock_target(relation, true);
    IF scd2_engine.is_sealed(entry.portable, relation) THEN
        before := scd2_engine.read_target(relation);
    ELSIF entry.options <> '{}' THEN
        -- The entry is another table's, and so are its runs.
        UPDATE scd2_engine.own_entries e SET options = '{}' WHERE e.target = relation;
        PERFORM scd2_engine.remove_emptied(relation);
        INSERT INTO scd2_engine.own_entries (last_oid) VALUES (relation) RETURNING * INTO entry;
    END IF;
    PERFORM scd2_engine.tag_table(relation, entry.id) WHERE NOT entry.is_tagged;
END $$;
