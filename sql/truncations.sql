-- truncated_when: a row that ends every key which has no row at its instant.
\a\t
CALL begin_test('truncations');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, at timestamptz, wipe boolean, who text, lsn int);

-- A new target on an empty source.
CREATE PROCEDURE start(options text DEFAULT $$check_cols => 'v'$$) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM log;
    EXECUTE format($q$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                         truncated_when => 'wipe', %s)$q$, options);
END $$;

CREATE FUNCTION merged(label text DEFAULT 'v') RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply('h');
    RETURN QUERY SELECT history('h', label);
END $$;

-- A late truncation spares key 2, whose row at that instant has folded. Key 1 comes back.
CALL start();
INSERT INTO log VALUES (1, 'a', mar(1)), (2, 'm', mar(1)), (2, 'm', mar(3)), (1, 'a', mar(5));
SELECT merged();
INSERT INTO log VALUES (NULL, NULL, mar(3), true);
SELECT action, (version).id FROM scd2.diff(NULL::h) ORDER BY 1, 2;
SELECT merged();
-- A row from before it, and one of its own instant.
INSERT INTO log VALUES (3, 'x', mar(2));
SELECT merged();
INSERT INTO log VALUES (3, 'x', mar(3));
SELECT merged();
SELECT count(*) FROM scd2.verify('h', against_source => true);
-- A prune takes it back, here for one key.
DELETE FROM log WHERE wipe;
SELECT deleted FROM scd2.apply('h', mar(3), mar(4), prune => true, key_filter => 'id = 1');
SELECT history('h');

-- A staging table. A stored version stands in for its row, and a snapshot may come in several loads.
CALL start();
INSERT INTO log VALUES (1, 'a', mar(1)), (2, 'm', mar(1)), (3, 'x', mar(1)), (1, 'b', mar(3));
SELECT merged();
TRUNCATE log;
INSERT INTO log VALUES (NULL, NULL, mar(3), true);
SELECT merged();
TRUNCATE log;
INSERT INTO log VALUES (2, 'm', mar(3));
SELECT merged();

-- A row that is gone may have spared a key.
CALL start();
INSERT INTO log VALUES (1, 'a', mar(1)), (1, 'a', mar(3)), (2, 'm', mar(3));
SELECT merged();
TRUNCATE log;
INSERT INTO log VALUES (NULL, NULL, mar(3), true);
SELECT refused($$SELECT merged()$$);

-- A truncation that is gone would have ended a late row. Its markers say who did it.
CALL start($$ignore_cols => 'who', hard_deletes => 'new_record'$$);
INSERT INTO log VALUES (1, 'a', mar(1), false, 'ann'), (2, 'm', mar(1), false, 'ann'), (NULL, NULL, mar(3), true, 'bo');
SELECT merged('v || who');
TRUNCATE log;
INSERT INTO log VALUES (3, 'x', mar(2));
SELECT refused($$SELECT merged()$$);

-- A spared key inherits, even if its row comes late. One that was ended does not.
CALL start($$check_cols => 'v, who', partial_cols => 'who'$$);
INSERT INTO log VALUES (1, 'a', mar(1), false, 'ann'), (2, 'm', mar(1), false, 'bo'), (NULL, NULL, mar(3), true, NULL);
SELECT merged('concat(v, who)');
INSERT INTO log VALUES (1, 'b', mar(3)), (2, 'n', mar(4));
SELECT merged('concat(v, who)');

-- Its position voids a snapshot's row whose clock is ahead.
CALL start($$sequence_by => 'lsn'$$);
INSERT INTO log VALUES (1, 'read', mar(4), false, NULL, 10), (2, 'new', mar(4), false, NULL, 12);
SELECT merged();
INSERT INTO log VALUES (NULL, NULL, mar(3), true, NULL, 11);
SELECT merged();

-- Bad definitions.
SELECT refused($$SELECT scd2.define('b', source => 'log', key => 'id', updated_at => 'at', truncated_when => 'v')$$);
SELECT refused($$SELECT scd2.define('b', source => 'log', key => 'id', truncated_when => 'wipe')$$);
SELECT refused($$SELECT scd2.define('b', source => 'log', key => 'id', updated_at => 'at', check_cols => '*',
                                    truncated_when => 'who = ''root''')$$);
CREATE TABLE b (LIKE log, valid_from date, valid_to date);
SELECT refused($$SELECT scd2.define('b', source => 'log', key => 'id', updated_at => 'at', truncated_when => 'wipe')$$);
