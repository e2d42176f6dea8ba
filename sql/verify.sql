-- scd2.verify and scd2.repair, on a history that is broken in every way.
\a\t
CALL begin_test('verify');
CREATE TABLE log (id int, v text, at timestamptz);
CREATE TABLE h (sk serial, id int, v text, valid_from timestamptz, valid_to timestamptz, scd_id text);
INSERT INTO h (id, v, valid_from, valid_to, scd_id) VALUES
    (0, 'sound', mar(1), mar(2), 'a'), (0, 'sound', mar(2), NULL, 'b'),
    (1, 'twice', mar(1), NULL, 'c'), (1, 'twice', mar(1), NULL, 'c'),
    (2, 'long', mar(1), mar(5), 'd'), (2, 'next', mar(3), NULL, 'e'),
    (NULL, 'open', mar(1), NULL, 'f'), (NULL, 'open too', mar(2), NULL, 'g'),
    (4, 'empty', mar(1), mar(1), 'h'), (4, 'backward', mar(3), mar(2), 'i'), (4, 'real', mar(1), NULL, 'j'),
    (5, 'before', mar(1), mar(2), 'k'), (5, 'after', mar(4), NULL, 'a');
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', column_names => '{"scd_id": "scd_id"}',
                   on_schema_change => 'ignore');
CREATE VIEW problems AS
SELECT problem, key, brief(valid_from) AS starts, detail
FROM scd2.verify('h') ORDER BY key, valid_from, problem COLLATE "C";
TABLE problems;
SELECT indexes_of('h');

-- What would be a guess is refused, or left.
SELECT refused($$UPDATE h SET v = 'other' WHERE sk = 3; CALL scd2.repair('h')$$);
SELECT refused($$UPDATE h SET valid_from = NULL WHERE sk = 3; CALL scd2.repair('h')$$);
CALL scd2.repair('h');
SELECT history('h'), indexes_of('h');
TABLE problems;

-- Where keys can be deleted, a gap is no problem.
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', deleted_when => 'v IS NULL',
                   on_schema_change => 'ignore', force => true);
SELECT count(*) FROM problems;

-- Against the source.
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(2)), (2, 'x', mar(1)), (3, 'p', mar(1));
SELECT scd2.define('compared', source => 'log', key => 'id', updated_at => 'at');
CALL scd2.merge('compared');
SELECT count(*) FROM scd2.verify('compared', against_source => true);
DELETE FROM compared WHERE v = 'b';
UPDATE compared SET v = 'y' WHERE v = 'x';
DELETE FROM log WHERE id = 3;
BEGIN READ ONLY;
SELECT problem, key, brief(valid_from), detail FROM scd2.verify('compared', against_source => true)
ORDER BY key, valid_from, problem COLLATE "C";
COMMIT;

-- Neither needs the source.
DROP TABLE log;
SELECT problem FROM scd2.verify('compared');
SELECT refused($$SELECT scd2.verify('pg_class')$$);
