-- repair, undo and audit, on dimensions and periods.
\a\t
SET client_min_messages = warning;
CALL begin_test('dimension_recovery');
CREATE TABLE log (id int, v text, email text, born timestamptz, at timestamptz);
INSERT INTO log VALUES (1, 'a', 'p', mar(1), mar(2)), (1, 'b', 'p', mar(1), mar(4)), (1, 'c', 'p', mar(1), mar(6));
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', overwrite_cols => 'email',
                   first_valid_from => 'born', keep_undo => 2, valid_to_offset => '1 hour', flag_values => 'Y,N',
                   column_names => '{"is_current": "live", "version_number": "n", "scd_id": "scd_id",
                                     "updated_at": "seen"}');
CALL scd2.merge('h');
CREATE TABLE sound AS TABLE h;
CREATE FUNCTION shown() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT history('h', $l$concat_ws('/', n, v, email, live)$l$)
$$;
SELECT shown();

-- repair mends flags, numbers and overlaps, and leaves the rest of each row.
UPDATE h SET live = 'Y', n = n * n, valid_to = NULL;
SELECT problem, count(*) FROM scd2.verify('h') GROUP BY 1 ORDER BY 1;
CALL scd2.repair('h');
SELECT differences('TABLE h', 'TABLE sound');

-- A late first row and a new email are taken back.
INSERT INTO log VALUES (1, 'first', 'o', mar(1), mar(1, 12)), (1, 'c', 'q', mar(1), mar(8));
CALL scd2.merge('h', mar(1), mar(9));
SELECT shown();
CALL scd2.undo('h');
SELECT differences('TABLE h', 'TABLE sound');

-- The evidence of a failed audit replays it.
SET client_min_messages = error;
SELECT status, run_id FROM scd2.audit('h', mar(1), mar(2), checks => ARRAY['SELECT']) \gset
SELECT :'status', differences('SELECT action, (version).v, (version).n FROM scd2.diff(NULL::h, mar(1), mar(2))',
                              format('SELECT action, (version).v, (version).n FROM scd2.diff(NULL::h__%s)', :run_id));

CREATE TABLE prices (id int, v text, valid_from timestamptz, valid_to timestamptz);
INSERT INTO prices VALUES (1, 'a', mar(1), NULL), (2, 'z', mar(1), mar(2));
SELECT scd2.define('prices_h', source => 'prices', key => 'id', strategy => 'periods', updated_at => 'valid_from',
                   valid_until => 'valid_to', keep_undo => 2);
CALL scd2.merge('prices_h');
UPDATE prices SET id = 1, valid_from = mar(3), valid_to = mar(4) WHERE id = 2;
SELECT status, run_id FROM scd2.audit('prices_h', prune => true, checks => ARRAY['SELECT']) \gset
SELECT :'status', action, count(*) FROM scd2.diff(NULL::prices_h__:run_id) GROUP BY 2 ORDER BY 2;
SELECT status FROM scd2.audit('prices_h', prune => true);
SELECT history('prices_h');
CALL scd2.undo('prices_h');
SELECT history('prices_h');

-- undo restores when a source first delivered.
CREATE TABLE east (id int, v text, at timestamptz);
CREATE TABLE west (LIKE east);
SELECT scd2.define('dumps_h', source => 'east, west', key => 'id', updated_at => 'at',
                   strategy => 'dumps', keep_undo => 2);
INSERT INTO east VALUES (1, 'a', mar(1)), (2, 'b', mar(1));
CALL scd2.merge('dumps_h');
INSERT INTO west VALUES (9, 'z', mar(1));
CALL scd2.merge('dumps_h');
CALL scd2.undo('dumps_h');
TRUNCATE west;
INSERT INTO east VALUES (1, 'a', mar(2));
CALL scd2.merge('dumps_h');
SELECT history('dumps_h');

-- A row in expired time could supply an erased value again. If that is forced, the value stays away for now.
CREATE TABLE feed (id int, v text, email text, at timestamptz);
INSERT INTO feed VALUES (1, 'a', 'secret', mar(1)), (2, 'z', 'other', mar(9));
SELECT scd2.define('feed_h', source => 'feed', key => 'id', updated_at => 'at', overwrite_cols => 'email',
                   partial_cols => '*');
CALL scd2.merge('feed_h');
CALL scd2.expire('feed_h', mar(5));
SELECT left(refused($$CALL scd2.erase('feed_h', 'id = 1', 'email')$$), 5);
CALL scd2.erase('feed_h', 'id = 1', 'email', force => true);
CALL scd2.merge('feed_h', full_refresh => true);
SELECT history('feed_h', 'concat(v, email)');
