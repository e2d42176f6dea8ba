-- What a catch-up refuses rather than guess, and how each refusal is passed.
\a\t
CALL begin_test('exact_refusals');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, at timestamptz);
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'b', mar(9)), (2, 'x', mar(10));
CREATE TABLE teams AS SELECT generate_series(1, 2) AS id, 'red' AS team;
CREATE VIEW joined AS SELECT log.*, team FROM log JOIN teams USING (id);
SELECT inserted FROM unnest('{follows,stays}'::text[]) name,
     scd2.apply(scd2.define(name, source => 'joined', key => 'id', updated_at => 'at'));

-- A join may change recent versions, and bring late rows. Forcing that settles nothing.
UPDATE teams SET team = 'green' WHERE id = 2;
INSERT INTO log VALUES (1, 'late', mar(3));
CALL scd2.merge('stays');
CALL scd2.merge('follows', force => true);
SELECT history('stays', 'v || team');

-- Old versions are rewritten only once the user has chosen.
UPDATE teams SET team = 'blue';
SELECT refused($$CALL scd2.merge('follows')$$);
SELECT count(*) FROM scd2.diff(NULL::follows);
SELECT scd2.set_option('stays', 'lookback', '1 day');
CALL scd2.merge('stays');
SELECT history('stays', 'v || team');
CALL scd2.merge('follows', force => true);
UPDATE teams SET team = 'pink';
CALL scd2.merge('follows');
SELECT history('follows', 'v || team');

-- Which sources can change their old rows by themselves.
CREATE FUNCTION team_of(int) RETURNS text STABLE RETURN (SELECT team FROM teams WHERE id = $1);
CREATE TABLE queries (name text, query text);
INSERT INTO queries VALUES
    ('clock', 'SELECT *, at < now() AS past FROM log'),
    ('function', 'SELECT *, team_of(id) FROM log'),
    ('subquery', 'SELECT *, (SELECT team FROM teams t WHERE t.id = log.id) FROM log'),
    ('unnested', 'SELECT * FROM log, unnest(ARRAY[v]) item'),
    ('united', 'SELECT * FROM log WHERE id = 1 UNION ALL SELECT * FROM log WHERE id = 2');
SELECT sum(inserted) FROM queries,
     scd2.apply(scd2.define(name, source_query => query, key => 'id', updated_at => 'at'));
UPDATE log SET v = 'A' WHERE v = 'a';
SELECT name, left(refused(format('CALL scd2.merge(%L)', name)), 42) FROM queries ORDER BY name COLLATE "C";

-- An adopted target takes the rows up to a day before its mark as merged, and has never followed old ones.
CREATE TABLE adopted AS SELECT * FROM united;
UPDATE log SET v = 'B' WHERE v IN ('A', 'b');
SELECT scd2.define('adopted', source => 'log', key => 'id', updated_at => 'at');
CALL scd2.merge('adopted');
SELECT history('adopted');
INSERT INTO log VALUES (2, 'late', mar(2));
CALL scd2.merge('adopted');
UPDATE log SET v = 'LATE' WHERE at = mar(3);
SELECT refused($$CALL scd2.merge('adopted')$$);
CALL scd2.merge('adopted', force => true);
SELECT history('adopted');

-- A row without a time is refused, until force has settled that such rows are skipped.
INSERT INTO log VALUES (3, 'n', NULL);
SELECT refused($$CALL scd2.merge('adopted')$$);
CALL scd2.merge('adopted', key_filter => 'id = 1');
CALL scd2.merge('adopted', force => true);
INSERT INTO log VALUES (4, 'n', NULL), (4, 'y', mar(11));
SELECT inserted FROM scd2.apply('adopted');
SELECT inserted FROM scd2.apply('adopted', full_refresh => true);
INSERT INTO log VALUES (5, 'n', 'infinity');
SELECT refused($$CALL scd2.merge('adopted', force => true)$$);

-- The row of the 5th folded and is gone, so nobody knows when a late value ended.
CREATE TABLE staging (id int, v text, at timestamptz);
INSERT INTO staging VALUES (1, 'a', mar(1)), (1, 'a', mar(5)), (2, 'a', mar(1)), (2, 'b', mar(4)), (3, 'a', mar(8));
SELECT scd2.define('folds', source => 'staging', key => 'id', updated_at => 'at', check_cols => 'v');
SELECT scd2.define('keeps_all', source => 'staging', key => 'id', updated_at => 'at');
SELECT scd2.define('marked', source => 'staging', key => 'id', updated_at => 'at', check_cols => 'v',
                   lookback => '30 days');
SELECT inserted FROM unnest('{folds,keeps_all,marked}'::regclass[]) t, scd2.apply(t);
CREATE PROCEDURE stage(id int, v text, at timestamptz) LANGUAGE sql AS $$
    DELETE FROM staging;
    INSERT INTO staging VALUES (id, v, at)
$$;
CALL stage(1, 'b', mar(3));
SELECT refused($$CALL scd2.merge('folds')$$);
SELECT left(refused($$CALL scd2.merge('folds', mar(3), mar(4))$$), 60);
SELECT inserted FROM unnest('{keeps_all,marked}'::regclass[]) t, scd2.apply(t);

-- With that row back, the late one is placed.
BEGIN;
INSERT INTO staging VALUES (1, 'a', mar(5));
CALL scd2.merge('folds');
SELECT history('folds WHERE id = 1');
ROLLBACK;

-- A row passes if it changes no state, if its state ends before that day, or if no later row has folded.
CALL stage(1, 'a', mar(3));
CALL scd2.merge('folds');
CALL stage(2, 'c', mar(3, 12));
CALL scd2.merge('folds');
CALL stage(1, 'b', mar(6));
CALL scd2.merge('folds');

-- So do loads that come in order within a day.
CALL stage(3, 'a', mar(9, 1));
CALL scd2.merge('folds');
CALL stage(3, 'b', mar(9, 2));
CALL scd2.merge('folds');
CALL stage(3, 'b', mar(9, 4));
CALL scd2.merge('folds');
SELECT history('folds');

-- The day has as many rows as ever, but not the same. Force lets one run pass.
CALL stage(3, 'c', mar(9, 3));
SELECT left(refused($$CALL scd2.merge('folds')$$), 100);
SELECT inserted FROM scd2.apply('folds', force => true);
CALL stage(1, 'c', mar(4));
SELECT left(refused($$CALL scd2.merge('folds')$$), 100);

-- The late row's own version does not stand in for the row of its day that folded.
CALL stage(5, 'a', mar(20));
INSERT INTO staging VALUES (5, 'a', mar(21, 12));
CALL scd2.merge('folds');
CALL stage(5, 'b', mar(21));
SELECT left(refused($$CALL scd2.merge('folds')$$), 100);

-- A deletion that found no version is such a row too, though the target is still empty.
CREATE TABLE orphans AS SELECT 1 AS id, 'gone' AS v, mar(5) AS at;
SELECT scd2.define('empty', source => 'orphans', key => 'id', updated_at => 'at', deleted_when => $$v = 'gone'$$);
CALL scd2.merge('empty');
UPDATE orphans SET v = 'a', at = mar(3);
SELECT left(refused($$CALL scd2.merge('empty')$$), 100);
UPDATE orphans SET at = mar(6);
CALL scd2.merge('empty');
SELECT history('empty');
