-- Rows of one key and one instant.
\a\t
CALL begin_test('ties');
CREATE TABLE log (id int, v text, note text, seq int, at timestamptz, loaded timestamptz);
CREATE FUNCTION winners(options text DEFAULT 'force => false') RETURNS SETOF text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    EXECUTE format($q$SELECT scd2.apply(scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                                    grain => 'day', %s))$q$, options);
    RETURN QUERY SELECT history('h');
END $$;

-- Identical rows are one row, and a tie that a later row beats is none.
INSERT INTO log (id, v, at) VALUES (1, 'a', mar(1)), (1, 'a', mar(1)), (2, 'a', mar(1)), (2, 'b', mar(1)),
                                   (2, 'c', mar(1, 1));
SELECT winners();

-- order_by decides. NULL loses in both directions, and time comes first.
TRUNCATE log;
INSERT INTO log (id, v, seq, at, loaded)
VALUES (42, 'two', 2, mar(1), mar(1)), (42, 'null', NULL, mar(1), mar(3)), (42, 'one', 1, mar(1), mar(2)),
       (43, 'later', 5, mar(1, 1), mar(1)), (43, 'high', 9, mar(1), mar(2)), (43, 'low', 1, mar(1), mar(3));
SELECT refused('SELECT winners()');
SELECT winners($$order_by => 'seq'$$);
SELECT winners($$order_by => 'note, seq DESC'$$);
SELECT winners($$loaded_at => 'loaded'$$);
SELECT winners($$order_by => 'seq', loaded_at => 'loaded'$$);

-- A stored winner competes with a row that comes later.
TRUNCATE log;
INSERT INTO log (id, v, seq, at) VALUES (42, 'stale', 1, mar(1));
CALL scd2.merge('h', mar(1), mar(2));
SELECT history('h');

-- pick does not depend on the order of the rows.
TRUNCATE log;
INSERT INTO log (id, v, at) VALUES (1, 'a', mar(1)), (1, 'c', mar(1)), (1, 'b', mar(1)), (2, 'c', mar(1)),
                                   (2, 'b', mar(1)), (2, 'a', mar(1));
SELECT winners($$on_tie => 'pick'$$);

-- Only tracked columns make a tie, and so does a deletion.
TRUNCATE log;
INSERT INTO log (id, v, note, at) VALUES (NULL, 'a', 'x', mar(1)), (NULL, 'a', 'y', mar(1));
SELECT winners($$check_cols => 'v'$$);
SELECT refused($$SELECT winners('check_cols => ''note''')$$);
SELECT refused($q$SELECT winners($$check_cols => 'v', deleted_when => 'note = ''x'''$$)$q$);

-- Equal values that are spelled differently do not tie. Which one is stored does not depend on the order of the rows.
CREATE TYPE amount AS (n numeric);
CREATE FUNCTION spellings_stored(type text, a text, b text) RETURNS bigint
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS spelled, h;
    EXECUTE format('CREATE TABLE spelled (id int, v %s, at timestamptz)', type);
    EXECUTE format('INSERT INTO spelled VALUES (1, %1$L, mar(1)), (1, %2$L, mar(1)),
                                               (2, %2$L, mar(1)), (2, %1$L, mar(1))', a, b);
    PERFORM scd2.apply(scd2.define('h', source => 'spelled', key => 'id', updated_at => 'at'));
    RETURN (SELECT count(DISTINCT concat(v)) FROM h);
END $$;
SELECT type, spellings_stored(type, a, b)
FROM (VALUES ('numeric', '1', '1.0'), ('bpchar', 'a', 'a '), ('real', '0', '-0'), ('float8', '0', '-0'),
             ('interval', '1 day', '24 hours'),
             ('jsonb', '[1]', '[1.0]'), ('numeric[]', '{1}', '{1.0}'), ('numrange', '[1,2)', '[1.0,2)'),
             ('amount', '(1)', '(1.0)')) pairs (type, a, b);

-- Partial rows of one instant are one edit, unless two of them give a column different values.
CREATE TABLE edits (id int, x text, y text, at timestamptz, gone boolean);
CREATE FUNCTION edited(options text DEFAULT 'force => false') RETURNS SETOF text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    EXECUTE format($q$SELECT scd2.apply(scd2.define('h', source => 'edits', key => 'id', updated_at => 'at',
                                                    partial_cols => '*', deleted_when => 'gone', %s))$q$, options);
    RETURN QUERY SELECT history('h', 'concat(x, y)');
END $$;
INSERT INTO edits VALUES (1, 'a', NULL, mar(1)), (1, NULL, 'm', mar(1)), (1, 'a', NULL, mar(1)),
                         (1, 'b', NULL, mar(2)), (1, NULL, 'n', mar(2)), (1, NULL, NULL, mar(2, 1));
SELECT edited($$grain => 'day'$$);
SELECT edited($$strategy => 'timestamp'$$);
SELECT edited();

-- The rest of an edit may come later, also to a table that was emptied.
DELETE FROM edits;
INSERT INTO edits VALUES (1, 'c', NULL, mar(3));
SELECT inserted, updated FROM scd2.apply('h', mar(3), mar(4));
UPDATE edits SET x = NULL, y = 'o';
SELECT inserted, updated FROM scd2.apply('h', mar(3), mar(4));
SELECT history('h', 'concat(x, y)');

INSERT INTO edits VALUES (1, 'c', NULL, mar(3)), (1, 'd', 'o', mar(3));
SELECT refused($$CALL scd2.merge('h', mar(3), mar(4))$$);
SELECT refused('SELECT edited()');
SELECT edited($$on_tie => 'pick'$$);
UPDATE edits SET gone = true WHERE x = 'd';
SELECT refused('SELECT edited()');
