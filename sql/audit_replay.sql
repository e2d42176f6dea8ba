-- The evidence of a failed audit replays its run, also where that reads outside its range.
\a\t
SET client_min_messages = error;
CALL begin_test('audit_replay');
-- Fails an audit, and gives the number of changes that its run had, and of those in which the replay differs.
CREATE FUNCTION replayed(target text, arguments text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    changes text := 'SELECT action, version::text, stored::text FROM scd2.diff(NULL::%s%s)';
    run     bigint;
    total   bigint;
BEGIN
    EXECUTE format('SELECT run_id FROM scd2.audit(%L%s, checks => ''{SELECT}'')', target, arguments) INTO run;
    EXECUTE format('SELECT count(*) FROM scd2.diff(NULL::%s%s)', target, arguments) INTO total;
    RETURN format('%s changes, %s differ', total,
                  differences(format(changes, target, arguments), format(changes, target || '__' || run, '')));
END $$;

-- A late row uncovers a folded one, and a partial value comes from an earlier row.
CREATE TABLE log (id int, v text, w text, at timestamptz);
INSERT INTO log VALUES (1, 'a', 'p', mar(1)), (1, 'a', NULL, mar(5)), (2, 'z', 'z', mar(1)), (2, 'y', 'z', mar(6));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', check_cols => '*', partial_cols => 'w');
CALL scd2.merge('h');
INSERT INTO log VALUES (1, 'b', NULL, mar(3));
SELECT replayed('h');
SELECT replayed('h', ', mar(3), mar(4), key_filter => ''id = 1''');
DELETE FROM log WHERE v = 'y';
SELECT replayed('h', ', mar(2), mar(9), prune => true');

-- A late dump, from one of two sources whose names the target stores.
CREATE TABLE east (id int, v text, at timestamptz);
CREATE TABLE west (LIKE east);
INSERT INTO east SELECT id, 'a', mar(d) FROM generate_series(1, 3) id, unnest('{1,5}'::int[]) d;
INSERT INTO west SELECT 9, 'z', mar(d) FROM unnest('{1,5}'::int[]) d;
SELECT scd2.define('dumped', source => 'east, west', key => 'id', updated_at => 'at', strategy => 'dumps',
                   column_names => '{"source": "origin"}');
CALL scd2.merge('dumped');
INSERT INTO east VALUES (1, 'b', mar(3)), (2, 'a', mar(3));
INSERT INTO west VALUES (9, 'z', mar(3));
SELECT replayed('dumped');

-- A row without a time is part of the evidence, and is refused again.
INSERT INTO log VALUES (3, 'x', 'x', NULL);
SELECT 'h__' || run_id AS copy FROM scd2.audit('h', full_refresh => true) \gset
SELECT split_part(refused(format('CALL scd2.merge(%L)', :'copy')), E'\n', 1);
