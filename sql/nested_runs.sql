-- A trigger of one target merges another.
\a\t
SET client_min_messages = warning;
CALL begin_test('nested_runs');
CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, mar(1) AS at;
SELECT scd2.define('outer_h', source => 'log', key => 'id', updated_at => 'at');
SELECT scd2.define('inner_h', source => 'log', key => 'id', updated_at => 'at');
CREATE TABLE seen (target text, phase text);
CREATE FUNCTION merge_inner() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply('inner_h');
    INSERT INTO seen SELECT target, phase FROM scd2.progress WHERE pid = pg_backend_pid();
    RETURN NULL;
END $$;
CREATE TRIGGER merge_inner AFTER INSERT ON outer_h EXECUTE FUNCTION merge_inner();

-- The outer run shows its progress again when the inner one has ended.
CALL scd2.merge('outer_h');
TABLE seen;
SELECT history('inner_h'), (SELECT count(*) FROM scd2.progress WHERE pid = pg_backend_pid());
