-- Inserts the rows that stage_moves set aside, and returns their number.
CREATE FUNCTION scd2_engine.finish_moves(job scd2_engine.job) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    staged regclass := to_regclass('pg_temp.scd2_moves');
    moved  bigint;
BEGIN
    EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE %s',
                   job.target, scd2_engine.name_list(scd2_engine.columns_of(staged)), staged);
    GET DIAGNOSTICS moved = ROW_COUNT;
    EXECUTE format('DROP TABLE %s', staged);
    RETURN moved;
END $$;
