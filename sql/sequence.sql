-- sequence_by: the true order of a key's rows, where the clock gets it wrong.
\a\t
CALL begin_test('sequence');
SET client_min_messages = warning;
CREATE TABLE log (id int, v text, lsn int, at timestamptz, gone boolean, email text);

-- A new target on an empty source.
CREATE PROCEDURE start(options text DEFAULT 'force => false') LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h;
    DELETE FROM log;
    EXECUTE format($q$SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                                         sequence_by => 'lsn', %s)$q$, options);
END $$;

-- Merges one day.
CREATE FUNCTION day(day int, label text DEFAULT 'v', prune boolean DEFAULT false) RETURNS SETOF text
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM scd2.apply('h', mar(day), mar(day + 1), prune => prune);
    RETURN QUERY SELECT history('h', label);
END $$;

-- A snapshot row's clock is ahead. The change after it voids it, in a day that the run was not asked for.
-- A row without a position goes by its time, and neither voids nor is voided.
CALL start();
INSERT INTO log VALUES (1, 'read', 10, mar(3)), (2, 'y', NULL, mar(3)), (3, 'y', 10, mar(3)), (4, 'other', 1, mar(3));
SELECT day(3);
INSERT INTO log VALUES (1, 'paid', 11, mar(2)), (2, 'x', 11, mar(2)), (3, 'x', NULL, mar(2));
SELECT action, (stored).v, (version).v FROM scd2.diff(NULL::h, mar(2), mar(3), key_filter => 'id = 1') ORDER BY 1, 2;
SELECT day(2);
SELECT day(3);
SELECT count(*) FROM scd2.verify('h', against_source => true);

-- When the voiding row is taken back, a prune of its day brings the other one back.
DELETE FROM log WHERE v = 'paid';
SELECT day(2, prune => true);

-- A run sees a voiding row before its range, even one that folded, or is a deletion of nothing.
CALL start($$check_cols => 'v', deleted_when => 'gone'$$);
INSERT INTO log VALUES (1, 'a', 10, mar(1), false), (1, 'a', 12, mar(2), false), (1, 'void', 11, mar(3), false),
                       (2, NULL, 12, mar(2), true), (2, 'void', 11, mar(3), false);
SELECT day(1);
SELECT day(2);
SELECT day(3);
DELETE FROM log WHERE gone;
SELECT day(2, prune => true);

-- A deletion is voided too, and a row that had folded into a void one starts a version.
CALL start($$check_cols => 'v', deleted_when => 'gone', hard_deletes => 'new_record'$$);
INSERT INTO log VALUES (1, 'a', 1, mar(1), false), (1, NULL, 2, mar(4), true),
                       (2, 'a', 1, mar(4), false), (2, 'a', 5, mar(6), false);
CALL scd2.merge('h');
INSERT INTO log VALUES (1, 'b', 3, mar(2), false), (2, 'b', 3, mar(2), false);
SELECT day(2);

-- Within a bucket, a void row does not win. At one instant, the sequence comes before order_by.
CALL start($$grain => 'day', order_by => 'v'$$);
INSERT INTO log VALUES (1, 'read', 1, mar(1, 9)), (1, 'paid', 2, mar(1, 8)),
                       (2, 'z', 1, mar(1)), (2, 'a', 2, mar(1)), (2, 'b', 2, mar(1)), (2, 'y', NULL, mar(1));
SELECT day(1);

-- Values that a void row had handed on are taken back.
CALL start($$partial_cols => 'v, email', overwrite_cols => 'email', ignore_cols => 'gone'$$);
INSERT INTO log VALUES (1, 'a', 1, mar(1), NULL, 'old'), (1, 'void', 2, mar(4), NULL, 'void'),
                       (1, NULL, 5, mar(6), NULL, NULL);
CALL scd2.merge('h');
INSERT INTO log VALUES (1, NULL, 3, mar(2), NULL, NULL);
SELECT day(2, $$v || '/' || email$$);

-- "*" leaves the sequence out. Several columns compare in turn, and a NULL in any of them is no position.
CREATE TABLE binlog (id int, v text, file text, pos int, at timestamptz);
INSERT INTO binlog VALUES (1, 'a', 'f2', 1, mar(1)), (1, 'void', 'f1', 9, mar(2)), (1, 'a', 'f2', 2, mar(3)),
                          (1, 'b', 'f1', NULL, mar(4));
SELECT scd2.define('b', source => 'binlog', key => 'id', updated_at => 'at', sequence_by => 'FILE,pos',
                   check_cols => '*');
CALL scd2.merge('b');
SELECT history('b');
ALTER TABLE binlog RENAME pos TO place;
CALL scd2.rename_column('b', 'pos', 'place');
SELECT sequence_by FROM scd2.definitions WHERE target = 'b'::regclass;

-- Times count as the source has them, though the target keeps only their dates.
CREATE TABLE dated (id int, v text, lsn int, at timestamptz, valid_from date, valid_to date);
CALL start();
SELECT scd2.define('dated', source => 'log', key => 'id', updated_at => 'at', sequence_by => 'lsn');
INSERT INTO log VALUES (1, 'read', 1, mar(1, 9));
CALL scd2.merge('dated');
INSERT INTO log VALUES (1, 'paid', 2, mar(1, 8));
CALL scd2.merge('dated');
SELECT history('dated');

-- A staging table that is emptied: stored versions are voided, and void a row that is delivered again.
CALL start($$deleted_when => 'gone'$$);
INSERT INTO log VALUES (1, 'read', 10, mar(3));
SELECT day(3);
UPDATE log SET (v, lsn, at) = ('paid', 11, mar(2));
SELECT day(2);
UPDATE log SET (v, lsn, at) = ('read', 10, mar(3));
SELECT day(3);

-- A stored deletion has no position, so nobody knows whether a late row voids it.
UPDATE log SET (lsn, at, gone) = (20, mar(9), true);
SELECT day(9);
UPDATE log SET (v, lsn, at, gone) = ('early', 5, mar(1), false);
SELECT day(1);
UPDATE log SET (v, lsn, at) = ('late', 15, mar(5));
SELECT refused('SELECT day(5)');
CALL scd2.merge('h', mar(5), mar(6), force => true);
SELECT day(5);

-- Bad definitions.
SELECT refused($q$CALL start($$strategy => 'dumps'$$)$q$);
SELECT refused($q$CALL start($$update_cols => 'lsn'$$)$q$);
SELECT refused($q$CALL start($$partial_cols => 'v, lsn'$$)$q$);
CREATE TABLE odd (id int, doc json, at timestamptz);
SELECT refused(format($$SELECT scd2.define('o', source => 'odd', key => 'id', updated_at => 'at', sequence_by => %L)$$,
                      list))
FROM unnest(ARRAY['lsn', 'doc', 'id, id']) list;
CREATE TABLE narrow (id int, v text, valid_from timestamptz, valid_to timestamptz);
SELECT refused($$SELECT scd2.apply(scd2.define('narrow', source => 'log', key => 'id', updated_at => 'at',
                                               sequence_by => 'lsn', on_schema_change => 'ignore'))$$);
