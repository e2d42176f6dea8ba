-- Takes the turn of a table that may have no definition yet, and returns the one that it has.
CREATE FUNCTION scd2_engine.take_first_turn(relation regclass, OUT before scd2_engine.job) LANGUAGE plpgsql AS $$
DECLARE
    is_defined boolean;
BEGIN
    PERFORM scd2_engine.require_owner(relation);
    INSERT INTO scd2.targets AS t (target) VALUES (relation) ON CONFLICT (target) DO UPDATE SET turn = t.turn + 1
    RETURNING scd2_engine.is_sealed(t.portable, relation) INTO is_defined;
    PERFORM scd2_engine.lock_target(relation, true);
    IF is_defined THEN
        before := scd2_engine.read_target(relation);
    ELSE
        DELETE FROM scd2.runs WHERE target = relation;
    END IF;
END $$;
